"""Inputs, properties, shrinking, the fault catalogue and diagnosis."""
