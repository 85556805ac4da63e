"""Faults planted in HF tokenizers, by wrapping it or by editing the file that it loads.

None uses the catalogue's code, so they show whether the sweeps catch kinds or only what was
written down. Each is registered with its model and the stages that would be right to name.
"""

from plants import (
    assorted,
    byte_level,
    later_families,
    later_mistakes,
    other_families,
    port_mistakes,
    unseen_bpe,
    unseen_others,
)
from plants.port import PLANTS

__all__ = [
    "PLANTS",
    "assorted",
    "byte_level",
    "later_families",
    "later_mistakes",
    "other_families",
    "port_mistakes",
    "unseen_bpe",
    "unseen_others",
]
