"""A finding states only the evidence that was observed."""

import pytest

from support.chats import CHATML, USER
from support.planted import Scripted, builtin_context, with_faults
from tokspec.impl.chat.record import Chat
from tokspec.loading import GivenTemplates, read_model
from tokspec.oracles.engine import Failure, answer
from tokspec.oracles.operations import CHAT, ENCODE, PLAIN, WRAPPED
from tokspec.properties.cases import Case, ask
from tokspec.properties.crash_limits import Limits
from tokspec.properties.diagnosis import growth
from tokspec.properties.diagnosis.chat_stages import what_differs
from tokspec.properties.diagnosis.experiments import Experiments
from tokspec.properties.diagnosis.localize import localize
from tokspec.properties.model_context import ModelContext

CONTEXT = builtin_context()


class Answering(Scripted):
    """Gives the answers in a table by mode, and is right in the other modes."""

    def ask(self, mode, inputs):
        return [self.function.get(mode) or answer(self.reference, mode, one) for one in inputs]


@pytest.mark.parametrize(("mode", "stage"), [(WRAPPED, "template"), (PLAIN, "added")])
@pytest.mark.parametrize("by_default", [None, [5], Failure("error")])
def test_an_option_is_blamed_only_if_the_answer_is_right_without_it(mode, stage, by_default):
    engine = Answering(CONTEXT, {mode: [7], ENCODE: by_default}, can=())
    cause = localize(CONTEXT, engine, CONTEXT.reference, ask(engine, mode, "a"))
    assert (cause and cause.stage) == (None if by_default else stage)


def test_ids_are_said_to_spell_another_text_only_if_they_do():
    context = ModelContext(read_model("builtin:bytes.json", templates=GivenTemplates.of(CHATML)))
    engine = Scripted(context, None, can=("render", "chat"))
    engine.ask = lambda mode, inputs: [Failure("error")] * len(inputs)
    chat = Chat.of({"messages": USER})
    ids = [context.byte_ids[byte] for byte in context.prompt(chat).encode()]
    assert "spell the right text" in what_differs(context, engine, Case(CHAT, chat, ids))
    assert "spell another text" in what_differs(context, engine, Case(CHAT, chat, ids[1:]))


def test_no_cause_of_slowness_names_a_power_that_was_not_measured():
    assert all("faster than" in cause.title for cause in growth.CAUSES)


def test_ids_that_are_exchanged_everywhere_are_not_blamed_on_the_template():
    context = builtin_context("wordpiece.json")
    ids = sorted(map(context.reference.token_to_id, ("[UNK]", "[CLS]", "[SEP]", "[MASK]")))
    pairs = tuple(zip(ids, ids[::-1], strict=True))
    engine = with_faults(context, ("ids-permuted", pairs))
    experiments = Experiments(context, engine, [], ask(engine, WRAPPED, ""), Limits())
    assert experiments.diagnose([], set()) == ("ids-permuted", (pairs,))


def test_a_second_fault_does_not_leave_two_swapped_ids_blamed_on_the_template():
    context = builtin_context("wordpiece.json")
    swap = ("token-has-wrong-id", (*map(context.reference.token_to_id, ("[CLS]", "[SEP]")), True))
    engine = with_faults(context, (swap[0], *swap[1]), ("characters-deleted", "24"))
    others = [ask(engine, WRAPPED, text) for text in ("$", "a$", "$ b")]
    experiments = Experiments(context, engine, [], ask(engine, WRAPPED, ""), Limits())
    assert experiments.diagnose(others, set()) == swap
