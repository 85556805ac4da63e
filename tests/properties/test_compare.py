"""What the engines are asked of one batch, and how their answers are counted."""

from support.planted import builtin_context
from tokspec.oracles.engine import Failure, LocalEngine
from tokspec.oracles.operations import DECODE, ENCODE
from tokspec.properties.compare import Comparer
from tokspec.properties.crash_limits import CrashInput, Limits
from tokspec.properties.inputs.sweeps.base import BOTH_WAYS, Batch

CONTEXT = builtin_context("wordpiece.json")
TEXTS = ["the", "THE", "and", " the "]
THE, AND = (tuple(CONTEXT.ids(word)) for word in ("the", "and"))


class Listening:
    """Is right, but for a crash on the inputs in `fatal`."""

    def __init__(self, fatal=()):
        self.right, self.fatal, self.decoded = LocalEngine(CONTEXT.reference, "port"), fatal, []
        self.info = self.right.info

    def ask(self, mode, inputs):
        self.decoded += inputs if mode == DECODE else []
        answers = zip(inputs, self.right.ask(mode, inputs), strict=True)
        return [Failure("crash") if input in self.fatal else given for input, given in answers]


def compare(engine, limits=None, **options):
    batch = Batch(TEXTS, BOTH_WAYS, **options)
    return Comparer(CONTEXT, {"port": engine}).compare("mine", [batch], {"port": limits})


def test_ids_that_several_texts_share_are_decoded_once_and_each_text_is_a_case():
    report = compare(engine := Listening())
    assert engine.decoded == [THE, AND]
    assert (len(report.inputs), report.engines["port"].counts) == (4, {"agreed": 6})


def test_a_batch_that_looks_for_state_repeats_them():
    compare(engine := Listening(), repeat=True)
    assert engine.decoded == [THE, THE, AND, THE]


def test_decoding_the_ids_of_a_text_that_crashed_the_engine_is_postponed():
    report = compare(engine := Listening(fatal=["and"]))
    assert engine.decoded == [THE]
    assert report.engines["port"].counts == {"agreed": 4, "errored": 1}
    assert report.engines["port"].postponed == [(DECODE, AND)]


def test_an_input_that_is_held_back_in_every_mode_is_no_case():
    report = compare(
        Listening(["and", AND]), Limits((CrashInput(ENCODE, "and"), CrashInput(DECODE, AND)))
    )
    assert len(report.inputs) == 3
    assert set(AND).isdisjoint(report.exercised.ids)
