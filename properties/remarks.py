"""What the properties say of the reference, and so of the file, whatever the engines do."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from tokspec.oracles.engine import LocalEngine
from tokspec.properties import claims, round_trip
from tokspec.properties.traits import Traits

REACHABLE = "control-id-reachable"


def about(traits: Traits, text: str) -> list[str]:
    """Return the properties that the reference breaks on `text`, and its losses by design."""
    if text and not traits.ids(text):
        return []
    engine = LocalEngine(traits.reference, "reference")
    properties = (claims.PROPERTIES[name] for name in claims.WITHOUT_THE_REFERENCE)
    found = [one.name for one in properties if any(one.breaches(traits, engine, text))]
    if "round-trip" in found:
        # The reference does as the file says, so this is the file's doing and no engine's fault.
        found[found.index("round-trip")] = "file-does-not-round-trip"
    elif round_trip.promise(traits) and (loss := round_trip.loss(traits, text)):
        found.append(loss)
    if claims.control_ids(traits, traits.ids(text, parse_special=False)):
        found.append(REACHABLE)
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
