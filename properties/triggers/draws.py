"""Make inputs near failing ones and far from them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from random import Random

from tokspec.impl.stages.lengths import SIDES, STRATEGIES
from tokspec.oracles.operations import Input, Mode
from tokspec.oracles.operations.encodings import LENGTHS, Texts
from tokspec.properties.cases import PrepareCall, inputs_for
from tokspec.properties.diagnosis.chat_experiments import chat_probes
from tokspec.properties.diagnosis.probes import general_probes
from tokspec.properties.inputs.sweeps import prepared
from tokspec.properties.inputs.sweeps.base import distinct
from tokspec.properties.model_context import ModelContext
from tokspec.properties.triggers.id_symbols import alphabet_of, has_symbols
from tokspec.properties.triggers.trials import LONG

_STEPS_COMPARED = 40
_TRIES = 12
_LENGTHS = (0.3, 0.6, 0.9, 1.1, 1.5, 2, 4)
_LONGEST_USUAL = 20


class Draws(ABC):
    """No two calls give the same input."""

    def __init__(self, context: ModelContext, mode: Mode, failing: Sequence[Input]) -> None:
        self._context, self._mode, self._random = context, mode, Random(0)
        self._alphabet = alphabet_of(context, mode)
        self._shortest = len(failing[0])
        self._failing = [one for one in failing if len(one) <= max(LONG, 4 * self._shortest)]
        self._general = distinct(self._probes())
        self._random.shuffle(self._general)
        self._made = {*failing}

    def some(self, count: int) -> list[Input]:
        near = [self._edited(self._random.choice(self._failing)) for _ in range(count * 3 // 5)]
        far = self.ordinary(count * 2 // 5)
        found = [one for one in distinct(near) if one not in self._made]
        self._made.update(found)
        return found + far

    def ordinary(self, count: int) -> list[Input]:
        found = distinct(islice((one for one in self._far() if one not in self._made), count))
        self._made.update(found)
        return found

    def meeting(self, matches: Callable[[Input], bool], count: int) -> list[Input]:
        """Return inputs that meet a condition, and are several steps from any failing one."""
        made = (self._distant() for _ in range(_TRIES * count))
        found = distinct(islice((i for i in made if i not in self._made and matches(i)), count))
        self._made.update(found)
        return found

    @abstractmethod
    def _probes(self) -> Sequence[Input]:
        """Return inputs of every usual kind."""

    @abstractmethod
    def _edited(self, input: Input) -> Input:
        """Return an input that is a step or a few from this one."""

    def _distant(self) -> Input:
        input, way = self._random.choice(self._failing), self._random.random()
        return self._edited(self._random.choice(self._general) if way < 0.6 else input)

    def _far(self) -> Iterator[Input]:
        return iter(self._general)


class _Sequences(Draws):
    def _probes(self) -> Sequence[Input]:
        return inputs_for(self._context, self._mode, general_probes(self._context))

    def _distant(self) -> Input:
        alphabet, random = self._alphabet, self._random
        input, way = random.choice(self._failing), random.random()
        if way < 0.25:
            return random.choice(self._general)
        if way < 0.4:  # a run, or one long word
            some = random.sample(alphabet.ordinary, 1) if way < 0.33 else alphabet.ordinary[:2]
            return alphabet.join(random.choices(some, k=random.randint(1, 2 * len(input) + 1)))
        if way < 0.6:  # its symbols, apart and in another order
            symbols = [*alphabet.split(input), *alphabet.scrap(random)[:6]]
            return alphabet.join(random.sample(symbols, len(symbols)))
        for _ in range(random.randint(2, 5)):
            input = self._edited(input)
        return input

    def _far(self) -> Iterator[Input]:
        """Yield ordinary inputs, of lengths on both sides of a long failing one."""
        alphabet, random = self._alphabet, self._random
        for probe in self._general:
            if self._shortest > 16 and random.random() < 0.7:
                wanted = int(self._shortest * random.choice(_LENGTHS))
                some = [one for _ in range(20) for one in alphabet.scrap(random)] or [*probe]
                yield alphabet.join((some * (wanted // len(some) + 1))[:wanted])
            else:
                yield probe if random.random() < 0.7 else alphabet.join(alphabet.scrap(random))

    def _edited(self, input: Input) -> Input:
        alphabet, random = self._alphabet, self._random
        symbols = alphabet.split(input)
        at = random.randint(0, len(symbols))
        other = random.choice(
            [
                alphabet.scrap(random)[: random.choice((1, 2, 8))],
                alphabet.split(random.choice(self._general))[: random.choice((1, 2, 8))],
                [random.choice(alphabet.many)],
                symbols[at : at + 1],
            ]
        )
        start, end = random.choice([(0, 0), (len(symbols),) * 2, (at, at), (at, at + 1)])
        return alphabet.join([*symbols[:start], *other * (random.random() < 0.8), *symbols[end:]])


class _Chats(Draws):
    def _probes(self) -> Sequence[Input]:
        return inputs_for(self._context, self._mode, chat_probes(self._context))

    def _edited(self, input: Input) -> Input:
        for _ in range(self._random.randint(1, 3)):
            steps = [*islice(self._mode.operation.simpler(input), _STEPS_COMPARED)]
            input = self._random.choice(steps or [input])
        return input


class _Requests(Draws):
    """Only requests that have a valid answer are made."""

    def _probes(self) -> Sequence[Input]:
        batches = prepared.probes(self._context)
        return [PrepareCall(one.modes[0], texts) for one in batches for texts in one.inputs]

    @cached_property
    def _texts(self) -> list[str]:
        every = (*self._general, *self._failing)
        return distinct(text for one in every for text in one.texts.all)

    def _far(self) -> Iterator[Input]:
        return map(self._edited, self._general)

    def _edited(self, input: Input) -> Input:
        for _ in range(self._random.randint(1, 4)):
            edit = self._random.choice((self._with_option, self._with_text))
            other = edit(input)
            if other.is_valid(self._context.reference):
                input = other
        return input

    def _with_option(self, request: PrepareCall) -> PrepareCall:
        random, options = self._random, request.mode.options
        name = random.choice([*options])
        values: Sequence[str | int | None] = STRATEGIES if name == "truncation" else SIDES
        if name in LENGTHS:
            old = options[name] or options["max_length"] or 0
            near = (max(old + step, 0) for step in (-2, -1, 1, 2, old))
            values = [None, *near, *random.sample(range(_LONGEST_USUAL), 3)]
        return replace(request, mode=request.mode.changed(**{name: random.choice(values)}))

    def _with_text(self, request: PrepareCall) -> PrepareCall:
        random, texts = self._random, [*request.texts.all]
        old, other = random.choice(texts), random.choice(self._texts)
        word = prepared.text_of(self._context, random.randint(1, 3), random.randrange(50))
        scrap = self._alphabet.join(self._alphabet.scrap(random))
        shorter = old.rpartition(" ")[0], old.partition(" ")[2]
        new = random.choice([other, scrap, *shorter, f"{old} {word}", f"{word} {old}", old + other])
        at = texts.index(old)
        replaced = [*texts[:at], new, *texts[at + 1 :]]
        others = [[old], texts[::-1], [old, new]]
        return replace(request, texts=Texts(*random.choice([*[replaced] * 6, *others])))


def draws_for(context: ModelContext, mode: Mode, failing: Sequence[Input]) -> Draws:
    kind = _Sequences if has_symbols(mode) else _Chats if mode.takes_chat else _Requests
    return kind(context, mode, failing)
