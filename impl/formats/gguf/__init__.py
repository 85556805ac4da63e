"""Read and write the tokenizer of a GGUF."""
