"""Rules on added tokens, the template and the chat template."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tokspec.impl.errors import brief
from tokspec.impl.models.unigram import Unigram
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.stages.charsmap import MARKER
from tokspec.linting.rules import Problem, folded
from tokspec.oracles.operations import DECODE, ENCODE, PLAIN, WRAPPED
from tokspec.properties.inputs.chats import frames
from tokspec.properties.inputs.chats.template_facts import MARKER_SHAPE
from tokspec.properties.model_context import ModelContext

_MEANT_AS_TOKEN = re.compile(r"<[|｜].+[|｜]>")


def check(context: ModelContext) -> Iterator[Problem]:
    prompts = [p.replace(frames.SLOT, "Hi") for p in frames.rendered(_as_served(context))]
    yield from _template(context, prompts)
    for problems in (_markers(context, prompts), _round_trips(context), _reachable(context)):
        yield from folded(list(problems))


def _as_served(context: ModelContext) -> ModelContext:
    """llama.cpp gives a template the BOS that it assumes, though the file names none."""
    source = context.definition.source
    if "bos" not in source.assumed_roles or not source.chat_templates:
        return context
    source = replace(source, assumed_roles=source.assumed_roles - {"bos"})
    return ModelContext(replace(context.definition, source=source))


def _markers(context: ModelContext, prompts: list[str]) -> Iterator[Problem]:
    definition = context.definition
    texts = "\n".join([*prompts, *definition.source.chat_templates.values()])
    by_text = {text: id for id, text in definition.tokens.items()} if texts else {}
    added = {token.content: token for token in context.added}
    for marker in dict.fromkeys(MARKER_SHAPE.findall(texts)):
        token, id = added.get(marker), by_text.get(marker)
        if id is None:
            if _MEANT_AS_TOKEN.fullmatch(marker) and len(context.ids(marker)) > 1:
                detail, excuse = (
                    f"{brief(marker)} is not a token",
                    "some models learnt it in pieces",
                )
                yield Problem("marker-not-atomic", detail, marker, excuse=excuse)
        elif token is None:
            if id not in context.ids(marker):
                detail = (
                    f"{brief(marker)} is id {id}, but an ordinary token that text never reaches"
                )
                yield Problem("marker-not-atomic", detail, marker, expected=[id])
        elif token.matched and not token.single_word and id not in context.ids("a" + marker):
            detail = f"{brief(marker)} (id {id}) is not found straight after other text"
            yield Problem(
                "marker-not-atomic", detail, "a" + marker, expected=[*context.ids("a"), id]
            )


def _template(context: ModelContext, prompts: list[str]) -> Iterator[Problem]:
    definition = context.definition
    prefix, suffix = definition.template.prefix, definition.template.suffix
    for id in (id for id in prefix + suffix if id not in definition.tokens):
        detail = f"The post-processor adds id {id}, which no token has."
        yield Problem("special-id-out-of-range", detail, "a", WRAPPED)
    bos = definition.source.roles.get("bos", prefix[0] if prefix else None)
    if bos is not None and prefix.count(bos) > 1:
        yield Problem("bos-twice", f"The post-processor puts id {bos} in front twice.", "", WRAPPED)
    elif prompt := next((p for p in prompts if context.ids(p)[:2] == [bos, bos]), None):
        yield Problem("bos-twice", f"The chat template itself writes id {bos} twice.", prompt)
    elif bos in prefix and (
        prompt := next((p for p in prompts if context.ids(p)[:1] == [bos]), None)
    ):
        detail = f"The chat template writes id {bos}, and add_special puts another in front."
        excuse = "it is usual, and harmless where rendered chats are encoded without add_special"
        yield Problem(
            rule="bos-twice",
            detail=detail,
            input=prompt,
            mode=WRAPPED,
            expected=context.ids(prompt),
            excuse=excuse,
        )


def _round_trips(context: ModelContext) -> Iterator[Problem]:
    for token in (token for token in context.added if token.matched):
        name = f"{brief(token.content)} (id {token.id})"
        decoded = context.reference.decode([token.id])
        if token.id not in context.ids(token.content):
            detail = f"{name} is not found in its own text"
            yield Problem(
                rule="added-no-round-trip",
                detail=detail,
                input=token.content,
                mode=ENCODE,
                expected=[token.id],
            )
        elif decoded.strip() != token.content.strip():
            detail = f"{name} decodes as {brief(decoded)}"
            excuse = _by_design(context, token, decoded)
            yield Problem(
                rule="added-no-round-trip",
                detail=detail,
                input=(token.id,),
                mode=DECODE,
                expected=token.content,
                excuse=excuse,
            )


def _by_design(context: ModelContext, token: AddedToken, decoded: str) -> str:
    spelled = context.definition.spelling(token).replace(context.marker or MARKER, " ")
    if decoded.strip() == spelled.strip():
        return "it is normalized, or holds the vocabulary's sign for a space"
    return ""


def _reachable(context: ModelContext) -> Iterator[Problem]:
    definition = context.definition
    excuse = ""
    if isinstance(definition.model, Unigram) and definition.source.format.startswith(
        "tokenizer.json"
    ):
        excuse = "a tokenizer.json cannot keep a token of a Unigram vocabulary out of reach"
    for token in context.added:
        if (
            not token.special
            or token.id == definition.unk_id
            or token.content not in definition.model.ids
        ):
            continue
        spelled = context.bytes_of(token.content).decode(errors="ignore")
        texts = (token.content, spelled, f"a {spelled}", f"a{spelled}")
        if text := next(
            (t for t in texts if token.id in context.ids(t, parse_special=False)), None
        ):
            detail = (
                f"With parse_special off, text still gives {brief(token.content)} (id {token.id})"
            )
            yield Problem("control-reachable", detail, text, PLAIN, excuse=excuse)
