"""Faults in the added-token stage."""
