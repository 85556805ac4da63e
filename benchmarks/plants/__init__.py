"""Faults planted in HF tokenizers, by wrapping it or by editing the file that it loads.

None uses the catalogue's code, so they show whether the sweeps catch kinds or only what was
written down. Each is registered with its model and the stages that would be right to name.
"""

from plants import (
    assorted,
    bpe_models,
    byte_level,
    gpt2_and_qwen,
    llama2_t5_and_bert,
    other_families,
    port_mistakes,
    t5_and_bert,
)
from plants.port import PLANTS

__all__ = ["PLANTS", "SETS", "in_set"]

SETS = {
    "informed": (assorted,),
    "blind-1": (byte_level, other_families),
    "blind-2": (port_mistakes,),
    "blind-3": (bpe_models, t5_and_bert),
    "triggers": (gpt2_and_qwen, llama2_t5_and_bert),
}
"""The faults that were written together, and are scored together in docs/figures.md."""


def in_set(port, name, sets=SETS):
    """Say whether a faulty port is of the named set. With no name, each is."""
    return name is None or port.__module__ in (module.__name__ for module in sets[name])
