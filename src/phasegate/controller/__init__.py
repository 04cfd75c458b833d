"""The controller: what a run does next, and its record."""
