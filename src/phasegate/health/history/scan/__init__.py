"""Finds the instances of a region that were held at their baseline, from CloudWatch alone."""
