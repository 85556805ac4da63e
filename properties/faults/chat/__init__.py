"""Faults between a chat and its ids."""
