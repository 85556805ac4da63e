"""Readers and writers of tokenizer files."""
