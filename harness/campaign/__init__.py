"""Fuzz campaigns. A driver plans tasks and keeps the store; workers, anywhere, run them."""
