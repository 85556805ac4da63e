"""The algorithms that turn one piece into ids."""
