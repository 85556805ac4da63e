"""The order of a run that may end at any moment: all sweeps at once, each by what it finds.

Each sweep gives two streams of questions: its inputs packed, and its inputs as they are, for the
faults that need the start, the end or the length of an input. The streams take turns.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, cycle, islice
from random import Random
from typing import Protocol

from tokspec.impl.chat.record import Chat
from tokspec.oracles.operations import CHAT, Input, Mode
from tokspec.properties.cases import Question
from tokspec.properties.inputs import packing, sweeps
from tokspec.properties.inputs.sweeps.base import Batch, Profile
from tokspec.properties.model_context import ModelContext

SHARES = {
    "everyday text": (2, 4),
    "regressions": (1, 1),
    "mixtures": (6, 4),
    "added tokens": (5, 5),
    "first and last": (2, 5),
    "hazards": (2, 3),
    "odd id sequences": (3, 3),
    "atom pairs": (3, 0),
    "class strings": (3, 1),
    "familiar characters": (2, 0),
    "normal forms": (3, 1),
    "repeats": (1, 8),
    "runs": (3, 2),
    "every token": (6, 0),
    "exact sizes": (1, 3),
    "code points": (6, 0),
    "neighbours": (3, 0),
    "every id": (2, 1),
    "ascii strings": (2, 0),
    "ties": (1, 0),
    "notation": (1, 0),
    "rival merges": (2, 0),
    "long pieces": (1, 2),
    "documents": (0, 1),
    "hypothesis": (1, 0),
    "offsets": (3, 4),
    "prepared inputs": (0, 12),
    "everyday chats": (1, 6),
    "tool use": (8, 16),
    "chat structure": (2, 12),
    "chat text": (8, 6),
    "template branches": (0, 4),
    "conversations": (0, 2),
    "long chats": (0, 2),
    "random chats": (1, 1),
}
"""By sweep: how many packed inputs it gives in a turn, and how many as they are."""
_EXHAUSTIVE = ("every token", "every id", "code points", "neighbours", "rival merges")
"""The sweeps that find a fault in one entry among many, and so gain most from large packs."""
_IN_ORDER = ("repeats", "conversations")
"""The sweeps whose inputs show a fault by following each other."""
_BY_LENGTH = ("documents",)
"""The sweeps whose inputs are few, and longer in a deeper profile."""
_SHARE_OF_OWN_TEXT = 25
_EVEN_TURNS = 4
"""After so many, turns grow, since a large batch is quicker than many small ones."""

Offered = Callable[[Sequence[Mode]], list[Mode]]
"""Returns those of the modes in which some engine is asked."""


class Source(Protocol):
    """A unit of work."""

    @property
    def sweep(self) -> str: ...

    def batches(self, context: ModelContext) -> Iterable[Batch]: ...


@dataclass(frozen=True)
class Turn:
    """The next questions of one stream. They are made when they are first asked for."""

    sweep: str
    questions: Iterator[Question]

    def batches(self, context: ModelContext) -> list[Batch]:
        inputs: dict[tuple[Mode, type], list[Input]] = {}
        for mode, input in self.questions:
            inputs.setdefault((mode, type(input)), []).append(input)
        return [Batch(some, (mode,), checks_file=True) for (mode, _), some in inputs.items()]


@dataclass
class Stream:
    """The questions of one sweep, of which `share` are asked in a turn."""

    sweep: str
    is_packed: bool
    share: int
    questions: Iterator[Question]
    has_ended: bool = False

    def take(self, most: int) -> Iterator[Question]:
        taken = [*islice(self.questions, most)]
        self.has_ended = len(taken) < most
        yield from taken


@dataclass(frozen=True)
class YieldOrder:
    """Makes the streams of one run."""

    context: ModelContext
    profile: Profile
    seed: int
    offered: Offered
    largest_pack: int = 16_000

    def turns(
        self, can: Collection[str], without: Collection[str] = (), own: Iterable[Source] = ()
    ) -> Iterator[Turn]:
        """Yield turns until every input has been in a pack. Run each before asking for the next."""
        streams = self.streams(can, without)
        if first := next(own := iter(own), None):
            mine = (question for work in chain([first], own) for question in self._alone([work]))
            streams.insert(2, Stream(first.sweep, False, _SHARE_OF_OWN_TEXT, mine))
        for number in count():
            for stream in (one for one in streams if not one.has_ended):
                most = int(stream.share * 1.5 ** max(number - _EVEN_TURNS, 0))
                yield Turn(stream.sweep, stream.take(min(most, 2000)))
            if all(one.has_ended for one in streams if one.is_packed):
                return

    def streams(self, can: Collection[str], without: Collection[str] = ()) -> list[Stream]:
        quick = sweeps.plan(self.context, "quick", self.seed, without, can)
        deeper = sweeps.plan(self.context, self.profile, self.seed, without, can)
        found = []
        for name in dict.fromkeys(unit.sweep for unit in quick):
            first, later = ([one for one in plan if one.sweep == name] for plan in (quick, deeper))
            every = later if name in _EXHAUSTIVE else dict.fromkeys(first + later)
            packed, alone = SHARES[name]
            size = self.largest_pack if name in _EXHAUSTIVE else packing.PACK_SIZE
            found += [
                Stream(name, False, alone, self._alone(later if name in _BY_LENGTH else first)),
                Stream(name, True, packed, self._packed(every, size)),
            ]
        return [stream for stream in found if stream.share]

    def _alone(self, units: Sequence[Source]) -> Iterator[Question]:
        batches = [batch for unit in units for batch in unit.batches(self.context)]
        random = Random(self.seed)
        if units[0].sweep not in _IN_ORDER:
            batches = [replace(one, inputs=_shuffled(one.inputs, random)) for one in batches]
        yield from _interleaved([self._questions(batch, batch.inputs) for batch in batches])

    def _packed(self, units: Iterable[Source], size: int) -> Iterator[Question]:
        random = Random(self.seed)
        for unit in units:
            yield from _interleaved(
                [
                    self._questions(batch, packing.packed(self.context, batch.inputs, random, size))
                    for batch in unit.batches(self.context)
                    if not batch.repeat
                ]
            )

    def _questions(self, batch: Batch, inputs: Iterable[Input]) -> Iterator[Question]:
        """Ask each text in one mode, and every other one in the first, which shows the most."""
        modes = self.offered(batch.modes)
        modes.sort(key=lambda mode: mode != CHAT)
        if batch.repeat and len(batch.inputs) == 1:  # the point is the change of mode
            return ((mode, input) for input in inputs for mode in (*modes, *modes[::-1]))
        turn = [one for mode in modes[1:] for one in (modes[0], mode)] or modes
        return zip(cycle(turn), inputs, strict=False)


def _shuffled(inputs: Sequence[Input], random: Random) -> list[Input]:
    found = random.sample(inputs, len(inputs))
    return packing.new_shapes_first(found) if isinstance(found[0], Chat) else found


def _interleaved(streams: list[Iterator[Question]]) -> Iterator[Question]:
    while streams:
        for stream in [*streams]:
            if (question := next(stream, None)) is None:
                streams.remove(stream)
            else:
                yield question
