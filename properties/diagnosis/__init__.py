"""Group an engine's wrong answers, shrink them and find their causes by experiment."""
