"""Gathers evidence about a builder from AWS, for the rules in `phasegate.health`."""
