"""Compare two tokenizers by their definitions, and prove each difference with an input."""
