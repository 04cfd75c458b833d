"""Builders, their leases, and the runs that wait for them."""
