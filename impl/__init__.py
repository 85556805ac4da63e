"""The reference implementation. It never calls an oracle library."""
