"""Faults in the split stage."""
