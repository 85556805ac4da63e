"""Faults in loading a model file."""
