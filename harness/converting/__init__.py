"""Write a tokenizer in another format, or into an existing GGUF."""
