"""What the properties say of the reference, and so of the file, whatever the engines do."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from tokspec.oracles.engine import DECODE, ENCODE, PLAIN, LocalEngine
from tokspec.properties import claims, round_trip
from tokspec.properties.findings import finding_id
from tokspec.properties.outcomes import outcome, to_call, trace
from tokspec.properties.shrinking import Effort, shrink
from tokspec.properties.traits import Traits
from tokspec.reports.records import Cause, Finding, Outcome

_REACHABLE = "control-id-reachable"


def about(traits: Traits, text: str) -> list[str]:
    """Return the properties that the reference breaks on `text`, and its losses by design."""
    if text and not traits.ids(text):
        return []
    engine = LocalEngine(traits.reference, "reference")
    properties = (claims.PROPERTIES[name] for name in claims.WITHOUT_THE_REFERENCE)
    found = [one.name for one in properties if any(one.breaches(traits, engine, text))]
    if round_trip.promise(traits) and not found and (loss := round_trip.loss(traits, text)):
        found.append(loss)
    if claims.control_ids(traits, traits.ids(text, parse_special=False)):
        found.append(_REACHABLE)
    return found


@dataclass
class Remarks:
    """For each thing that `about` says: of how many texts, and the shortest."""

    seen: dict[str, tuple[int, str]] = field(default_factory=dict)

    def add(self, name: str, count: int, text: str) -> None:
        before, shortest = self.seen.get(name, (0, text))
        self.seen[name] = before + count, min(shortest, text, key=lambda t: (len(t), t))

    def observe(self, traits: Traits, texts: Iterable[str]) -> None:
        for text in texts:
            for name in about(traits, text):
                self.add(name, 1, text)

    def merge(self, other: "Remarks") -> None:
        for name, (count, text) in other.seen.items():
            self.add(name, count, text)

    def findings(self, traits: Traits) -> list[Finding]:
        return [_finding(traits, name, *self.seen[name]) for name in sorted(self.seen)]


def _finding(traits: Traits, name: str, count: int, text: str) -> Finding:
    text = shrink(text, lambda texts: [name in about(traits, t) for t in texts], Effort(100_000))
    mode = PLAIN if name in (_REACHABLE, "no-control-from-plain") else ENCODE
    ids = traits.ids(text, parse_special=mode.parse_special)
    expected, actual = None, outcome(traits, "reference", mode, ids, ids)
    if name in round_trip.LOSSES:
        property, cause = claims.PROPERTIES["round-trip"], Cause(name, *round_trip.LOSSES[name])
    elif name == _REACHABLE:
        property = claims.PROPERTIES["no-control-from-plain"]
        cause = Cause(
            name, "model", "Plain text can yield a control id, as the model has its token"
        )
    else:
        property, cause = claims.PROPERTIES[name], None
    if property.name == "round-trip":
        expected = Outcome("text", text=text)
        actual = outcome(traits, "decoded", DECODE, traits.reference.decode(ids), text)
    return Finding(
        id=finding_id(traits, "", name),
        severity="note" if cause else "fault",
        property=property.name,
        engine="",
        clause=property.clause,
        text=text,
        cause=cause,
        model=traits.definition.source.name,
        summary=f"{cause.title}."
        if cause
        else f"On this file it is not true that: {property.claim}.",
        count=count,
        call=to_call(mode, text),
        expected=expected,
        actual=actual,
        trace=trace(traits.definition, mode, text),
        excuse="The tokenizer is made this way." if cause else "",
    )
