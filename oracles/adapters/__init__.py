"""Programs that run in the child process. None imports tokspec, or another of them."""
