"""Send protocol requests to an engine, with batching, timeouts and restarts."""
