"""Running a command: its environment, its supervisor, and what comes out of it."""
