"""What leaves and reaches a builder: checkpoints, artifacts and logs."""
