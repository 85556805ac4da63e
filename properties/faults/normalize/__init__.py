"""Faults in the normalize stage."""
