"""The real controller and the real gate on a virtual clock, with modelled builders. It interprets no ASL."""
