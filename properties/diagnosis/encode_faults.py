"""Trace wrong answers to `offsets` and `prepare` back to `encode`, so one fault is one finding."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

from tokspec.impl import preparing
from tokspec.impl.errors import EncodeError, UnsupportedError
from tokspec.impl.stages.templates import Template
from tokspec.oracles.engine import Answer, Engine, Failure
from tokspec.oracles.operations import ENCODE, WRAPPED, Input, Mode
from tokspec.oracles.operations.encodings import texts_in
from tokspec.properties.cases import Case, is_wrong, predict
from tokspec.properties.diagnosis.known_causes import KnownCauses
from tokspec.properties.model_context import ModelContext

_SET_ASIDE = Failure("skipped", "encode is wrong on the same text")


class EncodeFaults:
    """An engine for experiments, whose answers are withheld where a wrong `encode` gives them.

    Shrinking and diagnosis then cannot slip from a fault of their own to one of `encode`.
    """

    def __init__(
        self,
        context: ModelContext,
        engine: Engine,
        causes: KnownCauses,
        is_excused: Callable[[Case], bool],
    ) -> None:
        self.info, self.restart, self.close = engine.info, engine.restart, engine.close
        self._context, self._engine = context, engine
        self._causes, self._is_excused = causes, is_excused

    def ask(self, mode: Mode, inputs: Sequence[Input]) -> list[Answer]:
        answers = self._engine.ask(mode, inputs)
        if not mode.gives_encoding:
            return answers
        cases = [Case(mode, *pair) for pair in zip(inputs, answers, strict=True)]
        wrong = [case for case in cases if is_wrong(self._context.reference, case)]
        traced = {id(c) for c, found in zip(wrong, self._sources(wrong), strict=True) if found}
        return [_SET_ASIDE if id(case) in traced else case.actual for case in cases]

    def at_their_source(self, cases: Sequence[Case]) -> list[Case]:
        """Replace each wrong answer by the wrong answers of `encode` that account for it."""
        pairs = zip(cases, self._sources(cases), strict=True)
        return [one for case, found in pairs for one in found or [case]]

    def _sources(self, cases: Sequence[Case]) -> list[list[Case]]:
        questions = [self._questions(case) for case in cases]
        texts: dict[Mode, dict[str, None]] = {}
        for mode, text in (question for some in questions for question in some):
            texts.setdefault(mode, {})[text] = None
        encoded = {
            (mode, text): Case(mode, text, given)
            for mode, some in texts.items()
            for text, given in zip(some, self._engine.ask(mode, [*some]), strict=True)
        }
        return [
            self._source(case, [replace(encoded[one], source=case.source) for one in some])
            for case, some in zip(cases, questions, strict=True)
        ]

    def _questions(self, case: Case) -> list[tuple[Mode, str]]:
        """Return the calls of `encode` that may account for a case."""
        mode = case.mode
        if not mode.gives_encoding or case.failure == "timeout":  # which would cost another
            return []
        if mode.op == "prepare":
            found = [(ENCODE, text) for text in texts_in(case.input)] + [(WRAPPED, "a")]
            found.append((ENCODE, "a"))
        else:
            right = predict(self._context.reference, mode.encode_mode, case.input)
            has_right_ids = not case.failure and case.actual["ids"] == right
            found = [] if has_right_ids else [(mode.encode_mode, case.input)]
        return [(one, text) for one, text in found if self.info.offers(one)]

    def _source(self, case: Case, encoded: list[Case]) -> list[Case]:
        wrong = [one for one in encoded if is_wrong(self._context.reference, one)]
        if wrong and case.mode.op == "prepare" and self._is_made_of(case, encoded):
            return wrong
        if not wrong or case.failure:
            own = texts_in(case.input) if wrong else ()
            return [one for one in wrong if one.failure == case.failure and one.input in own]
        if case.mode.op == "prepare" or wrong[0].actual != case.actual["ids"]:
            return []
        # Where other ids are allowed and their spans can be predicted, those are still judged.
        predicted = predict(self._causes.predictor, case.mode, case.input)
        has_spans = not isinstance(predicted, Failure) and predicted["ids"] == wrong[0].actual
        return [] if has_spans and self._is_excused(wrong[0]) else wrong

    def _is_made_of(self, case: Case, encoded: list[Case]) -> bool:
        """Say whether the answer is the right one for the engine's own ids and template."""
        ids = {(one.mode, one.input): one.actual for one in encoded if not one.failure}
        definition, texts = self._context.definition, case.input.all
        if not all((ENCODE, text) in ids for text in texts):
            return False
        own = _template(ids.get((ENCODE, "a"), []), ids.get((WRAPPED, "a"), []))
        for template in filter(None, (definition.template, own)):
            try:
                made = preparing.prepare(
                    replace(definition, template=template),
                    lambda text: ids[ENCODE, text],
                    texts,
                    **case.mode.options,
                )
                is_made = asdict(made) == case.actual
            except (EncodeError, UnsupportedError):  # such ids cannot be cut as asked
                is_made = case.failure == "error"
            if is_made:
                return True
        return False


def _template(bare: list[int], wrapped: list[int]) -> Template | None:
    """Return what `add_special` put around some ids."""
    starts = (at for at in range(len(wrapped)) if wrapped[at : at + len(bare)] == bare)
    at = next(starts, None)
    return None if at is None else Template(tuple(wrapped[:at]), tuple(wrapped[at + len(bare) :]))
