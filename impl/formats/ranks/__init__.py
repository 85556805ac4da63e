"""Formats that list tokens by rank: tiktoken's rank files and Mistral's tekken.json."""
