"""Choose the calls that a trigger shows: some that fail, and near misses that pass."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from tokspec.oracles.operations import Input
from tokspec.oracles.operations.encodings import Texts
from tokspec.properties.cases import Case, PrepareCall, Question, question_of
from tokspec.properties.inputs.sweeps.base import distinct, spread
from tokspec.properties.model_context import ModelContext
from tokspec.properties.triggers.behaviours import Observed
from tokspec.properties.triggers.id_symbols import has_symbols
from tokspec.properties.triggers.symbols import Alphabet, Symbol
from tokspec.properties.triggers.trials import Trials

_FOR_EACH_CONDITION = 3
_MOST_STEPS = 24


def examples_of(trials: Trials, found: Sequence[Observed]) -> tuple[Question, ...]:
    """If only one input is known to fail, other options give the second example."""
    smallest = (one.case.varied for one in found if one.tested.condition.matches(one.case.varied))
    fresh = (sorted(one.tested.matched, key=len)[:_FOR_EACH_CONDITION] for one in found)
    inputs = distinct([*smallest, *(input for some in fresh for input in some)])
    calls = [question_of(found[0].case.mode, input) for input in inputs]
    if len(calls) == 1:
        others = trials.in_other_modes(inputs[0])
        calls += [(mode, inputs[0]) for mode in others if others[mode]]
    return tuple(calls)


def near_misses(
    alphabet: Alphabet,
    trials: Trials,
    case: Case,
    matches: Callable[[Input], bool],
    passing: Sequence[Input],
) -> tuple[Question, ...]:
    """Return calls that pass, the most like the case first. `passing` are inputs known to."""
    found: list[Input] = []
    trials.allow_a_few_more()
    for group in _one_step_from(alphabet, case):
        inputs = [one for one in distinct(group) if not matches(one)]
        outcomes = zip(inputs, trials.fail(inputs), strict=True)
        found += [input for input, fails in outcomes if fails is False][:1]
    if not found:
        found = sorted(passing, key=lambda one: (matches(one), abs(len(one) - case.size)))[:1]
    if found:
        return tuple(question_of(case.mode, input) for input in distinct(found))
    others = trials.in_other_modes(case.input)
    return tuple((mode, case.input) for mode, fails in others.items() if not fails)[:1]


def one_step_smaller(alphabet: Alphabet, case: Case) -> list[Input]:
    """Return some of the inputs that shrinking would try next, the most like the case first."""
    if case.mode.takes_chat:
        steps = islice(case.mode.operation.simpler(case.input), _MOST_STEPS)
        return sorted(steps, key=len, reverse=True)
    if isinstance(case.varied, PrepareCall):
        return [*islice(_plainer(alphabet.context, case.varied), _MOST_STEPS)]
    symbols = alphabet.split(case.input)
    return [alphabet.join(symbols[:at] + symbols[at + 1 :]) for at in _places(symbols)]


def _plainer(context: ModelContext, request: PrepareCall) -> Iterator[PrepareCall]:
    """Return those with one option reset, or with a text or a word less, that have an answer."""
    mode = request.mode
    modes = (mode.changed(**{name: value}) for name, value in mode.operation.defaults.items())
    first, second = request.texts.first, request.texts.second
    shorter = [Texts(first.rpartition(" ")[0], second), *map(Texts, request.texts.all)]
    shorter += [Texts(first, second.rpartition(" ")[0])] if second else []
    steps = [
        *(PrepareCall(one, request.texts) for one in modes),
        *(PrepareCall(mode, t) for t in shorter),
    ]
    return (one for one in distinct(steps) if one != request and one.is_valid(context.reference))


def _places(symbols: Sequence[Symbol]) -> Sequence[int]:
    return spread(range(len(symbols)), 6)


def _one_step_from(alphabet: Alphabet, case: Case) -> Iterator[Iterable[Input]]:
    """Yield inputs with a symbol changed, then with one less, then with one more."""
    if not has_symbols(case.mode):
        yield one_step_smaller(alphabet, case)
        return
    symbols, ordinary, join = alphabet.split(case.input), alphabet.ordinary, alphabet.join
    places = _places(symbols)
    yield (join([*symbols[:at], one, *symbols[at + 1 :]]) for one in ordinary[:4] for at in places)
    yield one_step_smaller(alphabet, case)
    yield (join(some) for one in ordinary[:2] for some in ([one, *symbols], [*symbols, one]))
