"""Chats that are derived from a model's template."""
