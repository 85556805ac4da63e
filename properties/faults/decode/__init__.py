"""Faults in decoding and streaming."""
