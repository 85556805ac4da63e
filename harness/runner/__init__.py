"""The runner that `check`, `fuzz` and the pytest plugin share."""
