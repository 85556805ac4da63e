"""Counted nouns, for the messages of every package."""


def counted(number: int, noun: str) -> str:
    """Return `1 fault` or `1,200 faults`."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
