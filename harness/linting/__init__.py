"""Find what is wrong with a tokenizer when there is no source to compare it with."""
