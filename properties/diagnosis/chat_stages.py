"""Tell whether wrong ids or counts come from a chat's prompt, the tokenizer or from between."""

from collections.abc import Sequence
from dataclasses import replace

from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Answer, Engine, Failure
from tokspec.oracles.operations import CHAT, COUNT, COUNT_CHAT, ENCODE, RENDER, Input, Mode
from tokspec.properties.cases import Case, alike, ask, can_compare, explains, is_wrong, predict
from tokspec.properties.model_context import ModelContext
from tokspec.spec.causes import Cause, in_stage


def _answers(engine: Engine, mode: Mode, inputs: Sequence[Input]) -> dict[Input, Answer]:
    inputs = [*dict.fromkeys(inputs)] if mode.needs <= engine.info.can else []
    pairs = zip(inputs, engine.ask(mode, inputs) if inputs else [], strict=True)
    return {input: given for input, given in pairs if can_compare("", given)}


def at_their_source(engine: Engine, predictor: Tokenizer, cases: Sequence[Case]) -> list[Case]:
    """Replace each case by the wrong ids, wrong prompt or wrong encoding that gave its answer.

    Only what none of these accounts for stays as it is, so that one fault is one finding.
    """
    cases = _with_ids_for_counts(engine, cases)
    for of_chat, of_text in ((CHAT, ENCODE), (COUNT_CHAT, COUNT)):
        offered = (one for one in engine.info.modes_for([of_text]) if one.op == of_text.op)
        cases = _by_stage(engine, predictor, cases, of_chat, next(offered, of_text))
    return [*cases]


def _with_ids_for_counts(engine: Engine, cases: Sequence[Case]) -> list[Case]:
    whole: dict[Mode, tuple[Mode, dict[Input, Answer]]] = {}
    for mode in {case.mode for case in cases}:
        if op := mode.operation.counts:
            inputs = [case.input for case in cases if case.mode == mode and not case.failure]
            whole[mode] = (full := Mode(op, **mode.options)), _answers(engine, full, inputs)

    def source(case: Case) -> Case:
        mode, answers = whole.get(case.mode, (case.mode, {}))
        ids = answers.get(case.input)
        fits = isinstance(ids, list) and len(ids) == case.actual
        return replace(case, mode=mode, actual=ids) if fits else case

    return [*map(source, cases)]


def _by_stage(
    engine: Engine, predictor: Tokenizer, cases: Sequence[Case], of_chat: Mode, of_text: Mode
) -> list[Case]:
    chats = [case.input for case in cases if case.mode == of_chat and not case.stopped_engine]
    rendered = _answers(engine, RENDER, chats)
    right = {chat: predict(predictor, RENDER, chat) for chat in chats}
    texts = {chat: text for chat, text in (right | rendered).items() if isinstance(text, str)}
    plain = Mode(of_text.op)
    explained = {text: predict(predictor, plain, text) for text in texts.values()}
    unclear = (c for c in cases if c.mode == of_chat and c.input in texts)
    asked = [texts[c.input] for c in unclear if explained[texts[c.input]] != c.actual]
    encoded = _answers(engine, of_text, asked)

    def source(case: Case) -> list[Case]:
        if case.mode != of_chat or case.input not in right:
            return [case]
        prompt = rendered.get(case.input, right[case.input])
        found = [Case(RENDER, case.input, prompt, case.source)] * (
            not alike(prompt, right[case.input])
        )
        if isinstance(prompt, Failure):
            return found if found and case.failure else [case]
        if explained[prompt] == case.actual:
            return found or [case]
        if prompt in encoded and alike(encoded[prompt], case.actual):
            as_text = replace(case, mode=of_text, input=prompt, actual=encoded[prompt])
            return [*found, as_text] if not explains(predictor, as_text) else found or [case]
        return [case]

    return [one for case in cases for one in source(case)]


def template_not_used(context: ModelContext, engine: Engine, case: Case) -> Cause | None:
    """Name this cause if a server has a format of its own, and that is wrong on any chat."""
    own = engine.info.server.own_template if engine.info.server else None
    if own is None or case.mode != RENDER or case.failure:
        return None
    (chat,) = RENDER.operation.from_texts(["a"], ())
    if chat != case.input and not is_wrong(context.reference, ask(engine, RENDER, chat)):
        return None
    is_bare = own.strip() == "{{ .Prompt }}"
    return Cause(
        id="chat-template-not-used",
        stage="chat",
        title="The model's own chat template is not being used",
        fix="Ollama does not run the Jinja template of a GGUF. Add a TEMPLATE to the Modelfile "
        "that writes the same prompt, with any default system prompt.",
        detail="it has no template, so the model gets the bare text of a message"
        if is_bare
        else "it formats chats with a template of its own, which gives another prompt",
        instances=(),
        clause="CHAT-1",
    )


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
    if _answers(engine, RENDER, [case.input]).get(case.input) == prompt:
        return "The text of the prompt is right, and only the ids differ."
    if case.mode == COUNT_CHAT:
        return "A count does not show whether the text of the prompt differs, or only its ids."
    if context.text_of_ids(case.actual) == context.text_of_ids(context.ids(prompt)):
        return "The ids spell the right text, so only the ids differ."
    return "The ids spell another text, so the prompt differs."
