"""What the agent knows of its machine: identity, time, traffic, and notices that it is going away."""
