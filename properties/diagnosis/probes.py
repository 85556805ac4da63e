"""Choose the inputs with which a cause is put to the test."""

from collections.abc import Sequence
from functools import lru_cache
from random import Random

from tokspec.impl.tokenizer import Tokenizer
from tokspec.impl.unicode import ucd
from tokspec.impl.unicode.charset import CharSet
from tokspec.oracles.operations import Input, Mode
from tokspec.properties.cases import predict
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.sweeps import Unit
from tokspec.properties.inputs.sweeps.base import distinct, spread
from tokspec.properties.model_context import ModelContext
from tokspec.properties.triggers.id_symbols import alphabet_of

_LOOKALIKES = ["abenstqx", "ABENSTQX", "0123789", ".,-(/*=", "éñüжд", "中文日本", "😀🙏🦙"]
_TELLING_OF_A_KIND = 5
_MOST_CONSIDERED = 700
_MOST_SYMBOLS, _MOST_AKIN = 6, 26


@lru_cache(maxsize=4)
def general_probes(context: ModelContext) -> list[Input]:
    names = ("everyday text", "added tokens", "first and last", "mixtures", "class strings")
    batches = (batch for name in names for batch in Unit(name, "quick", seed=-1).batches(context))
    return [input for batch in batches for input in spread(batch.inputs, 110) if len(input) < 80]


def similar_inputs(context: ModelContext, mode: Mode, input: Input) -> list[Input]:
    """Return inputs like this one: a cause that is wrong about these is a coincidence."""
    random = Random(0)
    if len(input) > 200:
        return [input[:-1], input[1:], input[1:-1]]
    if mode.takes_ids:
        ids = random.choices(context.all_ids, k=12)
        word = tuple(context.ids("one two"))
        changed = [
            (*input[:at], id, *input[at + 1 :]) for at in range(len(input))[:4] for id in ids
        ]
        return [*changed, (*word, *input), (*input, *word), (*word, *input, *word)]
    found = [side + input for side in "a1. \n"] + [input + side for side in "a1. \n"]
    found += [f"One, two {input} three.", f"One{input}two\n{input}", f"中文{input}é"]
    groups = [_like(character) for character in input]
    found += ["".join([random.choice(group) for group in groups]) for _ in range(40)]
    return [*distinct(found)]


def neighbours(context: ModelContext, mode: Mode, input: Input) -> list[Input]:
    """Return a short input with each symbol in turn replaced by others of its class."""
    alphabet = alphabet_of(context, mode)
    symbols = alphabet.split(input) if mode.takes_text or mode.takes_ids else []
    return [
        alphabet.join([*symbols[:at], other, *symbols[at + 1 :]])
        for at, like in enumerate(symbols if len(symbols) <= _MOST_SYMBOLS else ())
        for other in alphabet.akin(like, _MOST_AKIN)
    ]


def _like(character: str) -> Sequence[str]:
    if character.isascii() and character.isalpha():
        return _LOOKALIKES[character.isupper()]
    for group in (*_LOOKALIKES, hard_strings.WHITESPACE[:4]):
        if character in group:
            return group
    nearby = CharSet.from_ranges([(max(ord(character) - 8, 0), ord(character) + 8)])
    return [*nearby & ucd.category(ucd.category_of(character), ucd.NEWEST)]


def telling(
    base: Tokenizer, candidates: Sequence[Tokenizer], mode: Mode, inputs: Sequence[Input]
) -> list[Input]:
    """Return a few inputs for each way in which the candidates and `base` disagree."""
    kinds: dict[tuple[int, ...], list[Input]] = {}
    for input in spread(inputs, _MOST_CONSIDERED):
        answers = [predict(one, mode, input) for one in (base, *candidates)]
        kinds.setdefault(tuple(map(answers.index, answers)), []).append(input)
    few = (spread(some, _TELLING_OF_A_KIND) for kind, some in kinds.items() if any(kind))
    return [input for some in few for input in some]
