"""Fuzz campaigns. A driver plans tasks and keeps the store; clerks, anywhere, do the work."""
