"""What the settings in a folder add to its tokenizer file, as transformers applies them."""
