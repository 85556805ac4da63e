"""Leave unjudged the answers that depend on special tokens which a rank file does not state."""

import re
from collections.abc import Sequence

from tokspec.impl.stages.added import Finder
from tokspec.oracles.engine import Answer, Engine, Failure
from tokspec.oracles.operations import Input, Mode
from tokspec.oracles.operations.encodings import texts_in
from tokspec.properties.cases import Case, is_wrong
from tokspec.properties.model_context import ModelContext
from tokspec.spec import implements

_USUAL_NAME = re.compile(r"<\|[^\s<>|]+\|>")
_ANY_NAME = re.compile(r"<[^\s<>]+>|\[[^\s\[\]]+\]")
_NAMES = "it has other special tokens than tokspec assumes; state them with --special-tokens FILE"
_TEMPLATE = "it adds special tokens around a text, on which a rank file is silent"


def without_guesses(context: ModelContext, engine: Engine) -> Engine:
    """Libraries and planted faults are given tokspec's own names, and so are judged on all."""
    info = engine.info
    has_our_names = info.library or (info.reads == "derived" and not info.is_other_model)
    is_ranks = context.definition.source.format == "rank file"
    return _WithoutGuesses(context, engine) if is_ranks and not has_our_names else engine


@implements("RANK-2")
class _WithoutGuesses:
    def __init__(self, context: ModelContext, engine: Engine) -> None:
        self.info, self.restart, self.close = engine.info, engine.restart, engine.close
        self._context, self._engine = context, engine
        definition = context.definition
        assumed = definition.source.assumed_ids
        self._ordinary = frozenset(definition.model.ids.values())
        self._stated = definition.tokens.keys() - assumed
        self._stated_names = {one.content for one in definition.added if one.id not in assumed}
        self._assumed_names = Finder(one.content for one in definition.added if one.id in assumed)
        self._is_all_stated = definition.source.states_special_tokens and not assumed

    def ask(self, mode: Mode, inputs: Sequence[Input]) -> list[Answer]:
        answers = self._engine.ask(mode, inputs)
        return [self._judged(Case(mode, *pair)) for pair in zip(inputs, answers, strict=True)]

    def _judged(self, case: Case) -> Answer:
        if case.failure in ("", "error") and (reason := self._reason(case)):
            if is_wrong(self._context.reference, case):
                return Failure("unsupported", reason, excluded=True, was_sent=True)
        return case.actual

    def _reason(self, case: Case) -> str:
        mode, ids = case.mode, case.actual if isinstance(case.actual, list) else []
        if isinstance(case.actual, dict):
            ids = case.actual["ids"]
        if mode.options.get("add_special") or mode.op == "prepare":
            if mode.operation.counts or not self._ordinary.issuperset(ids[:1] + ids[-1:]):
                return _TEMPLATE
        if self._is_all_stated or mode.op == "render":
            return ""
        if mode.takes_ids:
            return "" if self._stated.issuperset(case.input) else _NAMES
        if not mode.parses_special:
            return ""
        text = self._context.prompt(case.input) or "" if mode.takes_chat else case.input
        text = "\n".join(texts_in(text))
        if self._assumed_names.search(text):
            return _NAMES
        if ids:  # the engine may know a name that tokspec does not
            return _NAMES if not self._stated.issuperset(ids) and _ANY_NAME.search(text) else ""
        return "" if self._stated_names.issuperset(_USUAL_NAME.findall(text)) else _NAMES
