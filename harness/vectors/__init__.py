"""Expected results for a port's own test suite."""
