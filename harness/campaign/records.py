"""The records that a store keeps. Their field names are part of its format, so never change."""

import json
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Literal

from tokspec.findings.outcomes import for_digest
from tokspec.reports.records import Call, Cause, Checked, Finding, ModelInfo, PropertyRow

GENERATED = "generated tokenizers"
"""Stands for all of them wherever a model is named or keyed."""

State = Literal["failing", "fixed", "superseded"]


@dataclass(frozen=True)
class Run:
    """One invocation of `tokspec fuzz`."""

    id: str
    started: str
    seed: int
    tokspec: str
    shard: int = 1
    shards: int = 1
    seconds: float = 0.0
    finished: bool = False
    gaps: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    """Gaps that rule out a pass."""


@dataclass(frozen=True)
class ModelRun:
    """What one run did on one model. Its coverage is that of all runs up to then."""

    model: ModelInfo
    engines: tuple[Checked, ...]
    properties: tuple[PropertyRow, ...] = ()


@dataclass(frozen=True)
class GeneratedModel:
    """A generated tokenizer on which something was found, and the run on it."""

    visit: ModelRun
    file_name: str
    base64: str


@dataclass(frozen=True)
class StoredFinding:
    """A finding, with what it takes to replay it."""

    finding: Finding
    spec: str = ""
    specimen: GeneratedModel | None = None


@dataclass(frozen=True)
class CachedDiagnosis:
    """The outcome of one investigation, which holds while its `witness` call fails as it did."""

    kind: Literal["cause", "dead end", "suspect"]
    """A "dead end" found no cause, and a "suspect" was cut short."""
    engine: str
    versions: str
    """Of tokspec and of the engine. When either changes, the question is open again."""
    witness: Call
    source: str = ""
    recipe: str = ""
    """Of a cause: the fault's id and parameters, as a Python literal."""
    earlier: tuple[Call, ...] | None = None
    cause: Cause | None = None
    """Where no cause was found: as much as the evidence showed."""
    clause: str = ""
    inexact: bool = False
    """Of a cause: it mispredicts a few wrong answers."""

    @cached_property
    def key(self) -> str:
        what = self.recipe or [for_digest(self.witness), self.source]
        return sha256(json.dumps([self.kind, self.engine, what]).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class UnitProgress:
    """A unit of a source, and how many of its inputs are done."""

    unit: int
    done: int = 0
    unanswered: bool = False
    """An earlier run was incomplete for what an engine left unanswered in it."""


@dataclass(frozen=True)
class Position:
    """How far one source of inputs has come on one model."""

    next: int = 0
    unfinished: tuple[UnitProgress, ...] = ()
    updated: str = ""


@dataclass(frozen=True)
class CorpusEntry:
    """An input of the corpus, and what it was the first to reach."""

    text: str
    features: tuple[int, ...]


def generated_name(file_name: str, content: bytes) -> str:
    """Return the name of a generated tokenizer, which is also its path within the store."""
    return f"generated/{sha256(content).hexdigest()[:8]}/{Path(file_name).name}"
