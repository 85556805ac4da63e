"""Run the file commands on small tokenizers, and read what they found."""

import json

from support import corruption, ggufs
from tokspec.diffing import counterexamples, sweeping
from tokspec.impl.formats.hf_json import writer as json_writer


def sweep_lightly(monkeypatch):
    """The sweeps take seconds whatever the size of the model, and have tests of their own."""
    monkeypatch.setattr(sweeping, "swept", lambda *arguments: ())
    monkeypatch.setattr(counterexamples, "MOST_DEEP_PROBES", 3000)
    monkeypatch.setattr(counterexamples, "MOST_DEEP_ITEMS", 2)


def document(folder, fields=None):
    """Return the tokenizer.json of a GGUF's fields."""
    return json_writer.to_document(
        corruption.read(folder / "scratch", fields or ggufs.byte_level())
    )


def write_json(path, value):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value), encoding="utf-8")
    return path


def causes(result, severity):
    return {one.cause.id: one for one in result.findings if one.severity == severity}


def ids(outcome):
    return [token.id for token in outcome.tokens]
