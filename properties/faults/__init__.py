"""The catalogue of faults. Each is a small variation of one stage of the reference."""

from importlib import import_module

from tokspec.properties.faults.registry import CATALOGUE, Fault

__all__ = ["CATALOGUE", "Fault"]

# Importing a module adds its faults. Of two that explain as much, the earlier one is named,
# so none may import a later one.
for _module in (
    "own_limits "
    "template input_text added.flags added.matching normalize.steps normalize.prefix_space "
    "split.patterns model.merging load.merges load.vocabulary model.bytes_and_unknowns "
    "model.lookups model.scoring split.cuts normalize.characters unicode_tables decode.text "
    "decode.utf8 decode.streaming options chat.syntax chat.tojson chat.printing chat.messages "
    "chat.content_parts chat.variables chat.tool_use chat.fields chat.numbers chat.strings "
    "chat.operators chat.ids chat.prompts counts spans pairs preparing"
).split():
    import_module(f"{__name__}.{_module}")
