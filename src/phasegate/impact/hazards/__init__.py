"""What sets a least risk level, however little else a change touches: lost data and weakened guards.

The third hazard, a broken endpoint, follows from `surfaces/endpoints.py`.
"""
