"""Find time that grows faster than the input (PROP-7)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random
from statistics import median
from time import perf_counter

from tokspec.oracles.engine import Engine, Failure
from tokspec.oracles.operations import ENCODE
from tokspec.properties.inputs.sweeps.documents import WORDS, document
from tokspec.properties.inputs.sweeps.sizes import long_word
from tokspec.properties.model_context import ModelContext
from tokspec.spec import implements
from tokspec.spec.causes import Cause

STEP = 16
STEPS = (STEP, 64)
"""Between the lengths that are compared. A power well under 2 is plain only over the larger."""
TOO_STEEP = 6.25
"""Times what linear growth gives, which is a gap that a busy machine cannot fill."""
SUSPECT = 45
MEASURABLE_SECONDS = 0.3
SLOW_SECONDS = 1.0
LONGEST_TIMED = {"quick": 16_384, "standard": 65_536, "deep": 262_144}

_ONE_PIECE = Cause(
    "quadratic-in-piece",
    "model",
    "Time grows faster than a piece's length",
    fix="Keep the pairs in a heap, and after a merge look only at its neighbours.",
    clause="PROP-7",
)
_MANY_ADDED = Cause(
    "quadratic-in-added",
    "added",
    "Time grows faster than the number of added tokens in the text",
    fix="Find added tokens in one pass, without copying or searching the rest of the text again.",
    clause="PROP-7",
)
CAUSES = (_ONE_PIECE, _MANY_ADDED)


@dataclass(frozen=True)
class Growth:
    """A text on which an engine's time grows faster than the length."""

    text: str
    ratio: float
    seconds: float
    cause: Cause | None
    step: int = STEP

    def describe(self, engine: str) -> str:
        return (
            f"{engine} takes {self.seconds:.1f} s on these {len(self.text):,} characters, "
            f"{self.ratio:.0f} times as long as on 1/{self.step} of them."
        )


def _families(context: ModelContext) -> Iterator[tuple[Callable[[int], str], Cause | None]]:
    random = Random(0)
    # Ordinary text comes first: if that is slow too, the other causes do not follow.
    yield lambda length: document(context, random, WORDS, length), None
    yield lambda length: long_word(context, random, length), _ONE_PIECE
    yield lambda length: " " * (length - random.randrange(8)), None
    if context.added:
        unit = context.typical_added[0].content + "a"
        yield lambda length: unit * (length // len(unit)) + str(random.random()), _MANY_ADDED


def _seconds(engine: Engine, text: str) -> float | None:
    started = perf_counter()
    given = engine.ask(engine.info.fixed(ENCODE), [text])[0]
    failed = isinstance(given, Failure) and given.kind != "timeout"
    return None if failed else perf_counter() - started


@implements("PROP-7")
def measure(context: ModelContext, engine: Engine, longest: int) -> Growth | None:
    """Return the first kind of text on which the time grows far faster than the length."""
    for make, cause in _families(context):
        length, ratio = 2048, 0.0
        while length <= longest * (4 if ratio > SUSPECT else 1):
            short, long = (_seconds(engine, make(n)) for n in (length // STEP, length))
            if short is None or long is None:
                break
            ratio = long / short
            if long > MEASURABLE_SECONDS and ratio > SUSPECT:
                # The verdict sets the quickest long run against a typical short one.
                longs = [long, *(_seconds(engine, make(length)) or 0 for _ in range(2))]
                ratios = {
                    step: min(longs)
                    / median(_seconds(engine, make(length // step)) or long for _ in range(5))
                    for step in STEPS
                }
                if step := next((one for one in STEPS if ratios[one] > TOO_STEEP * one), 0):
                    return Growth(
                        text=make(length),
                        ratio=ratios[step],
                        seconds=min(longs),
                        cause=cause,
                        step=step,
                    )
                ratio = ratios[STEP]
            if long > SLOW_SECONDS * (4 if ratio > SUSPECT else 1):
                break
            length *= 2 if long > MEASURABLE_SECONDS / 4 else 4
    return None
