"""Check the properties on the reference itself, which finds flaws of the model's file."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from tokspec.properties import invariants, round_trip
from tokspec.properties.model_context import ModelContext

REACHABLE = "control-id-reachable"


def about(context: ModelContext, text: str) -> list[str]:
    """Return the properties that the reference breaks on `text`, and its losses by design."""
    if text and not context.ids(text):
        return []
    found = [one.name for one in invariants.broken(context, context.reference, text)]
    if "round-trip" in found:
        # The reference does as the file says, so this is the file's doing and no engine's fault.
        found[found.index("round-trip")] = "file-does-not-round-trip"
    elif round_trip.promise(context) and (loss := round_trip.loss(context, text)):
        found.append(loss)
    if invariants.control_ids(context, context.ids(text, parse_special=False)):
        found.append(REACHABLE)
    return found


@dataclass
class FileChecks:
    """For each thing that `about` says: of how many texts, and the shortest."""

    seen: dict[str, tuple[int, str]] = field(default_factory=dict)

    def add(self, name: str, count: int, text: str) -> None:
        before, shortest = self.seen.get(name, (0, text))
        self.seen[name] = before + count, min(shortest, text, key=lambda t: (len(t), t))

    def observe(self, context: ModelContext, texts: Iterable[str]) -> None:
        for text in texts:
            for name in about(context, text):
                self.add(name, 1, text)

    def merge(self, other: "FileChecks") -> None:
        for name, (count, text) in other.seen.items():
            self.add(name, count, text)
