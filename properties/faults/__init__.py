"""The catalogue of faults. Each is a small variation of one stage of the reference."""

from importlib import import_module

from tokspec.properties.faults.base import CATALOGUE, Fault

__all__ = ["CATALOGUE", "Fault"]

# Importing a module adds its faults. Of two that explain as much, the earlier one is named.
for _module in (
    *("templating", "boundary", "added", "matching", "normalizing", "prefixing", "splitting"),
    *("merging", "loading", "numbering", "lookups", "scoring", "cutting", "rewriting", "skew"),
    *("decoding", "decoding_bytes", "streaming", "options"),
):
    import_module(f"{__name__}.{_module}")
