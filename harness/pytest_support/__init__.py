"""Run the tests that `tokspec.testing.suite` makes."""
