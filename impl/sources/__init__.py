"""Find a model's files on disk, on the Hub or at a URL, and download them."""
