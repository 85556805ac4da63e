"""The catalogue of faults. Each is a small variation of one stage of the reference."""

from tokspec.properties.faults import (
    added,
    boundary,
    decoding,
    loading,
    lookups,
    merging,
    normalizing,
    prefixing,
    skew,
    splitting,
    streaming,
    templating,
)
from tokspec.properties.faults.base import CATALOGUE, Fault

__all__ = [
    "CATALOGUE",
    "Fault",
    "added",
    "boundary",
    "decoding",
    "loading",
    "lookups",
    "merging",
    "normalizing",
    "prefixing",
    "skew",
    "splitting",
    "streaming",
    "templating",
]
