"""The kinds of parameter that faults take, and their names in baselines."""
