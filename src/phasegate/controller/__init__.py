"""What a run does next: a pure `decide`, and the store and the runner at its edge."""
