"""Keep what a model does not state out of the checks of `offsets` and `prepare`."""

from collections.abc import Iterator, Sequence

from tokspec.impl.definition import Definition
from tokspec.oracles.engine import Answer, Engine, EngineInfo, Failure, answer
from tokspec.oracles.operations import ENCODING_OPERATIONS, Input, Mode
from tokspec.oracles.operations.encodings import texts_in
from tokspec.properties import encoding_rules
from tokspec.properties.cases import Case
from tokspec.properties.model_context import ModelContext

_NO_ANSWER = Failure("unsupported", "the request has no valid answer", excluded=True)
_CONTROL_TOKEN = Failure(
    "unsupported", "offsets and prepare parse control tokens, and it never does", excluded=True
)


def states_spans(definition: Definition) -> bool:
    """The libraries of other formats have no spans, or have them by rules of their own."""
    return definition.source.format == "tokenizer.json"


def not_checked(definition: Definition, info: EngineInfo, name: str) -> Iterator[str]:
    """Yield a sentence for each part of the two operations that the model leaves open."""
    if "offsets" in info.can and not states_spans(definition):
        yield (
            f"The exact spans of {name}: the format ({definition.source.format}) does not define "
            "them. Its ids are compared, and its spans must be in order and inside the text."
        )
    if "prepare" in info.can and definition.pair is None:
        yield f"Pairs on {name}: the model states no pair template."
    if "prepare" in info.can and definition.pad_id is None:
        yield f"Padding on {name}: the model states no pad token."


def only_what_is_stated(context: ModelContext, engine: Engine) -> Engine:
    return engine if ENCODING_OPERATIONS.isdisjoint(engine.info.can) else _Stated(context, engine)


class _Stated:
    def __init__(self, context: ModelContext, engine: Engine) -> None:
        self.info, self.restart, self.close = engine.info, engine.restart, engine.close
        self._context, self._engine = context, engine

    def ask(self, mode: Mode, inputs: Sequence[Input]) -> list[Answer]:
        if not mode.gives_encoding:
            return self._engine.ask(mode, inputs)
        refusals = [self._refusal(mode, input) for input in inputs]
        asked = [input for input, refusal in zip(inputs, refusals, strict=True) if not refusal]
        answers = self._engine.ask(mode, asked) if asked else []
        if mode.op == "offsets" and not states_spans(self._context.definition):
            answers = [self._lenient(Case(mode, *p)) for p in zip(asked, answers, strict=True)]
        given = iter(answers)
        return [refusal or next(given) for refusal in refusals]

    def _refusal(self, mode: Mode, input: Input) -> Failure | None:
        context = self._context
        if mode.op == "prepare" and isinstance(answer(context.reference, mode, input), Failure):
            return _NO_ANSWER
        if ("parse_special", False) in self.info.always:
            if any(context.ids(t) != context.ids(t, parse_special=False) for t in texts_in(input)):
                return _CONTROL_TOKEN
        return None

    def _lenient(self, case: Case) -> Answer:
        """Put the reference's spans in place of any that break no property."""
        expected = answer(self._context.reference, case.mode, case.input)
        if case.failure or isinstance(expected, Failure) or expected["ids"] != case.actual["ids"]:
            return case.actual
        definition = self._context.definition
        return case.actual if any(encoding_rules.of_spans(definition, case)) else expected
