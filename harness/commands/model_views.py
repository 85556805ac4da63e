"""Put a definition, or its work on one text, into labelled rows for a terminal."""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass

from tokspec.impl.definition import Definition
from tokspec.impl.errors import UsageError
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.stages.charsmap import Charsmap
from tokspec.impl.stages.templates import in_words
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.operations import Mode
from tokspec.properties import round_trip, stop_tokens
from tokspec.properties.model_context import ModelContext
from tokspec.properties.tracing import trace
from tokspec.reports.visible import quote

Row = tuple[str, str]
LONGEST_EXPLAINED = 5000
_ADDED_SHOWN = 12


def _value(value: object) -> str:
    if isinstance(value, Pattern):
        return f"/{value.source}/" if value.literal is None else quote(value.literal)
    if isinstance(value, Charsmap):
        return f"{len(value.blob):,} bytes"
    if is_dataclass(value) and hasattr(value, "clause"):
        return _step(value)
    return quote(value) if isinstance(value, str) else str(value)


def _step(step: object) -> str:
    shown = (f.name for f in fields(step) if f.repr)  # type: ignore[arg-type]
    options = ", ".join(f"{name}={_value(getattr(step, name))}" for name in shown)
    return f"{type(step).__name__}({options})" if options else type(step).__name__


def _listed(label: str, values: Iterable[str]) -> list[Row]:
    return [(label * (not at), value) for at, value in enumerate([*values] or ["none"])]


def _added(token: AddedToken) -> str:
    flags = [f for f in ("lstrip", "rstrip", "single_word", "normalized") if getattr(token, f)]
    flags += [] if token.matched else ["not cut out of the text"]
    kind = "control" if token.special else "user-defined"
    return f"{token.id} {quote(token.content)} {', '.join([kind, *flags])}"


def _chat_templates(names: Iterable[str]) -> str:
    return {"": "none", "default": "yes"}.get(listed := ", ".join(names), listed)


def description(definition: Definition) -> list[Row]:
    source, model, context = definition.source, definition.model, ModelContext(definition)

    def tokens(ids: Iterable[int]) -> str:
        return "[" + ", ".join(f"{quote(definition.tokens.get(id, ''))} {id}" for id in ids) + "]"

    added = [_added(token) for token in context.added[:_ADDED_SHOWN]]
    if len(context.added) > _ADDED_SHOWN:
        added.append(f"and {len(context.added) - _ADDED_SHOWN:,} more")
    merges = f", {len(model.merges):,} merges" if hasattr(model, "merges") else ""
    promise = round_trip.promise(context)
    return [
        ("model", source.name),
        ("file", f"{source.path} ({source.format})"),
        *_listed("read with", source.files[1:]) * bool(source.files[1:]),
        ("sha256", source.sha256),
        *source.details.items(),
        ("kind", "byte-level " * definition.byte_level + model.kind),
        ("size", f"{definition.vocabulary_size:,} ids{merges}"),
        *_listed("added", added),
        *_listed("normalize", (f"{s.clause} {_step(s)}" for s in definition.normalizers)),
        *_listed("split", (f"{s.clause} {_step(s)}" for s in definition.splitters)),
        ("algorithm", f"{model.clause} {_step(model)}"),
        ("prefix", tokens(definition.template.prefix)),
        ("suffix", tokens(definition.template.suffix)),
        ("pair", in_words(definition.pair, definition.tokens) if definition.pair else "not stated"),
        *_listed("limit", (f"{n:,} ({place})" for place, n in definition.limits.lengths.items())),
        *_listed("decode", (f"{s.clause} {_step(s)}" for s in definition.decoders)),
        *_listed("roles", (f"{role} {tokens([id])}" for role, id in source.roles.items())),
        ("round trip", f"normalized text comes back {promise}" if promise else "not promised"),
        ("chat template", _chat_templates(source.chat_templates)),
        ("stop tokens", tokens(stop_tokens.declared(definition))),
        *((notice.kind, notice.text) for notice in source.notices),
    ]


def explanation(
    tokenizer: Tokenizer, text: str, parse_special: bool, add_special: bool
) -> list[Row]:
    if len(text) > LONGEST_EXPLAINED:
        raise UsageError(
            f"explain lists every merge, so it takes up to {LONGEST_EXPLAINED:,} characters, "
            f"not {len(text):,}; give the part that matters"
        )
    ids = tokenizer.encode(text, parse_special, add_special)
    rows = [("input", quote(text))]
    mode = Mode(parse_special=parse_special, add_special=add_special)
    for step in trace(tokenizer.definition, mode, text, merges=True):
        between = " + " if step.label.startswith("merge") else " | "
        label = f"{step.stage:9} {step.clause:9} {step.label}"
        rows.append((label, between.join(map(quote, step.parts))))
    return [*rows, ("ids", str(ids)), ("decoded", quote(tokenizer.decode(ids)))]
