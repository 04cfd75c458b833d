"""The real stack and real agents, with real TCP through the kernel's token buckets."""
