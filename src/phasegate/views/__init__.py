"""What people do with runs, and how it is shown to them. `cli/` only reads flags and calls in here."""
