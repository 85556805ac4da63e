"""Tell whether the wrong ids of a chat come from its prompt, from the tokenizer or from between."""

from collections.abc import Sequence
from dataclasses import replace

from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Answer, Engine, Failure
from tokspec.oracles.operations import CHAT, ENCODE, RENDER, Input, Mode
from tokspec.properties.cases import Case, alike, can_compare, predict
from tokspec.properties.model_context import ModelContext
from tokspec.spec.causes import Cause, in_stage


def _answers(engine: Engine, mode: Mode, inputs: Sequence[Input]) -> dict[Input, Answer]:
    inputs = [*dict.fromkeys(inputs)] if mode.needs <= engine.info.can else []
    pairs = zip(inputs, engine.ask(mode, inputs) if inputs else [], strict=True)
    return {input: given for input, given in pairs if can_compare("", given)}


def at_their_source(engine: Engine, predictor: Tokenizer, cases: Sequence[Case]) -> list[Case]:
    """Replace each case of wrong ids by the wrong prompt, or the wrong encoding, that gave them.

    Only what neither accounts for stays a case of `chat`, so that one fault is one finding.
    """
    chats = [case.input for case in cases if case.mode == CHAT and not case.stopped_engine]
    rendered = _answers(engine, RENDER, chats)
    right = {chat: predict(predictor, RENDER, chat) for chat in chats}
    texts = {chat: text for chat, text in (right | rendered).items() if isinstance(text, str)}
    encoded = _answers(engine, ENCODE, [*texts.values()])

    def source(case: Case) -> list[Case]:
        if case.mode != CHAT or case.input not in right:
            return [case]
        prompt = rendered.get(case.input, right[case.input])
        found = [Case(RENDER, case.input, prompt, case.source)] * (
            not alike(prompt, right[case.input])
        )
        if isinstance(prompt, Failure):
            return found if found and case.failure else [case]
        if predict(predictor, ENCODE, prompt) == case.actual:
            return found or [case]
        if prompt in encoded and alike(encoded[prompt], case.actual):
            return [*found, replace(case, mode=ENCODE, input=prompt, actual=encoded[prompt])]
        return [case]

    return [one for case in cases for one in source(case)]


def stage_of(context: ModelContext, engine: Engine, case: Case) -> Cause | None:
    if case.mode == RENDER:
        return in_stage("chat", RENDER.operation.clause, "only the rendering of the chat took part")
    prompt = context.prompt(case.input) or ""
    if _answers(engine, ENCODE, [prompt]).get(prompt) == context.ids(prompt):
        return in_stage("chat", CHAT.operation.clause, "it encodes the prompt rightly as a text")
    return None


def what_differs(context: ModelContext, engine: Engine, case: Case) -> str:
    """Return a sentence that says whether the text of the prompt differs, or only its ids."""
    if case.failure:
        return ""
    prompt = context.prompt(case.input) or ""
    if case.mode == RENDER:
        return "The text of the prompt differs."
    if (rendered := _answers(engine, RENDER, [case.input]).get(case.input)) == prompt:
        return "The text of the prompt is right, and only the ids differ."
    if rendered is None and context.text_of_ids(case.actual) == context.text_of_ids(
        context.ids(prompt)
    ):
        return "The ids spell the right text, so only the ids differ."
    return "The ids spell another text, so the prompt differs."
