"""Name the cause of a disagreement by experiment, or decline to.

A candidate is an instance of a catalogued fault that reproduces the engine's answer exactly. The
engine is then asked fresh probes, some chosen by each candidate. One that predicts a difference
where the engine shows none is refuted; of the rest, the one that explains most is named.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from math import inf
from typing import Any

from tokspec.impl.errors import LoadError
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Answer, Engine, Failure
from tokspec.oracles.operations import RENDER, Input, Mode
from tokspec.oracles.variation import Variation, apply_variations
from tokspec.properties.cases import (
    NOT_ASKED,
    Case,
    Question,
    ask,
    can_compare,
    comparable_form,
    explains,
    inputs_for,
    is_wrong,
    predict,
)
from tokspec.properties.crash_limits import Limits
from tokspec.properties.diagnosis.candidate import Candidate
from tokspec.properties.diagnosis.probes import general_probes, similar_inputs, telling
from tokspec.properties.diagnosis.shrinking import TIGHT, Effort, shrink_input
from tokspec.properties.faults import CATALOGUE, Fault
from tokspec.properties.faults.registry import Params
from tokspec.properties.faults.unicode_tables import is_recent
from tokspec.properties.inputs.sweeps.base import EVERY_MODE, distinct, spread
from tokspec.properties.model_context import ModelContext

FaultInstance = tuple[str, Params]
"""A fault's id and parameters."""

LONG_INPUT = 2000
_PROBES_IN_OTHER_MODES = 120
_FIRST_PROBES = 50
_RIVALS_PROBED = 8
_CONCLUSIVE_COUNT = 60
_FEW_SIMILAR = 10
_LONGEST_GUESSED_FROM = 12


def refutes(counterexample: Input, example: Input) -> bool:
    """Say whether a wrong prediction counts: a Unicode version may cancel a fault."""
    return is_recent(example) or not is_recent(counterexample)


class Experiments:
    """The experiments on one shrunk disagreement. It is the `Evidence` that faults guess from."""

    short = 300
    """The size below which an input is cheap to ask."""
    chat: dict[str, Any]
    expected_prompt = actual_prompt = ""

    def __init__(
        self,
        context: ModelContext,
        engine: Engine,
        known: Sequence[Variation],
        case: Case,
        limits: Limits,
    ) -> None:
        self.context, self.engine, self.known, self.case = context, engine, list(known), case
        self.limits = limits
        self.runs_gguf = bool(engine.info.server and engine.info.server.kind == "llama-server")
        self.inexact: set[FaultInstance] = set()
        """Causes that stand although they mispredict a few wrong answers."""
        self.rivals: list[Fault] = []
        """Other faults that fit every answer as well as the one that was named."""
        self.base = apply_variations(context.definition, known) if known else context.reference
        self.definition = self.base.definition
        self.mode, self.actual = case.mode, case.actual
        self.text = case.input if case.mode.takes_text else ""
        self.ids = case.input if case.mode.takes_ids else ()
        self.expected = predict(self.base, case.mode, case.input)
        self._wraps = [replace(one, edit=None) for one in known if one.wrap]
        self._asked: dict[Question, Answer] = {}
        self._agreements: list[tuple[Mode, Input, Answer]] = []
        self._mismatches: list[Case] = []
        self._size = max(600_000, 8 * case.size)
        self._tight = engine.info.meter.is_tight
        """Whether to ask only what tells the leading candidates apart, and from the reference."""
        self._for_guesses = min(engine.info.meter.left // 6, 300) if self._tight else inf
        """How many more inputs the faults' guesses may ask."""
        self._leaders: list[Tokenizer] = []

    @property
    def may_be_unicode_version(self) -> bool:
        """Whether more experiments might have shown this to be an answer that UNI-2 allows."""
        prompt = self.context.prompt(self.case.input) if self.mode.takes_chat else None
        if self.case.failure or self.mode == RENDER or not is_recent(prompt or self.text):
            return False
        self._for_guesses = 0
        fitting = self._candidates(set(), narrow=True, only_allowed=True)
        return len(prompt or self.text) > _LONGEST_GUESSED_FROM or any(fitting)

    def allowed_instance(self, tried: set[FaultInstance]) -> FaultInstance | None:
        """Return an allowed answer that is exactly the engine's, without asking the engine."""
        found = self._candidates(tried, narrow=False, only_allowed=True)
        return None if self.case.failure else next(((c.fault.id, c.params) for c in found), None)

    def fits(self, fault: str, *params: object) -> bool:
        found = self._predictor(CATALOGUE[fault], params)
        return found is not None and predict(found, self.mode, self.case.input) == comparable_form(
            self.mode, self.actual
        )

    def prompt_with(self, fault: str, *params: object) -> str:
        return ""

    def ask(self, inputs: Sequence[Input]) -> dict[Input, Answer]:
        questions = self._ask(self.mode, self._affordable(inputs))
        return {asked[1]: self._asked[asked] for asked in questions if asked in self._asked}

    def _affordable(self, inputs: Sequence[Input]) -> Sequence[Input]:
        if len(inputs) > self._for_guesses:
            inputs = spread(inputs, most) if (most := int(self._for_guesses) // 2) else ()
        self._for_guesses -= len(inputs)
        return inputs

    def excess(self, input: Input) -> int | None:
        if isinstance(input, str) != self.mode.takes_text:
            return None
        self._ask(self.mode, [input])
        given, expected = self._asked.get((self.mode, input)), predict(self.base, self.mode, input)
        return given - expected if type(given) is type(expected) is int else None

    def test(self, fault: str, params: Params, inputs: Sequence[Input]) -> list[bool | None]:
        found = self._predictor(CATALOGUE[fault], params) or self.base
        claims = {
            i: predict(found, self.mode, i) for i in inputs if self.limits.allow(self.mode, i)
        }
        claims = {
            i: claim for i, claim in claims.items() if claim != predict(self.base, self.mode, i)
        }
        claims = {i: claims[i] for i in self._affordable([*claims])}
        answers = dict(
            zip(claims, self.engine.ask(self.mode, [*claims]) if claims else [], strict=True)
        )
        return [
            comparable_form(self.mode, answers[i]) == claims[i] if i in claims else None
            for i in inputs
        ]

    def diagnose(
        self, others: Iterable[Case], refuted: set[FaultInstance], *, narrow: bool = True
    ) -> FaultInstance | None:
        """Return the cause, which may be a narrow one unless `narrow` is off.

        `others` are more disagreements that nothing explains yet.
        """
        similar = self._similar_inputs()
        near = self._ask(self.mode, spread(similar, _FEW_SIMILAR) if self._tight else similar)
        self._mismatches += (c for c in others if c.symptom == self.case.symptom and c.size < 200)
        self._probe(() if self._tight else self._general_probes())
        candidates = list(self._candidates(refuted, narrow=False))
        best = self._best_candidate(candidates, near)
        if narrow and not (best and self._is_conclusive(best, near)):
            best = self._best_candidate(
                candidates + list(self._candidates(refuted, narrow=True)), near
            )
        return (best.fault.id, best.params) if best else None

    def _similar_inputs(self) -> list[Input]:
        return similar_inputs(self.context, self.mode, self.case.input)

    def _general_probes(self) -> Sequence[Input]:
        return general_probes(self.context)

    def _is_tried(self, fault: Fault) -> bool:
        return fault.stage in self.mode.operation.stages or fault.decodes

    def _instances(self, fault: Fault) -> Iterable[Params]:
        return fault.guess(self) if fault.guess else fault.variants

    def _predictor(self, fault: Fault, params: Params) -> Tokenizer | None:
        variation = fault.variation(params)
        if variation.wrap and not variation.edit:
            return variation.wrap(self.base)  # whose caches are warm
        try:
            if fault.first:
                return apply_variations(self.context.definition, [variation, *self.known])
            return apply_variations(self.definition, [*self._wraps, variation])
        except LoadError:
            return None

    def _candidates(
        self, refuted: set[FaultInstance], *, narrow: bool, only_allowed: bool = False
    ) -> Iterator[Candidate]:
        seen = comparable_form(self.mode, self.actual)
        numbers = count()
        for fault in CATALOGUE.values():
            if fault.narrow != narrow or not self._is_tried(fault):
                continue
            too_long = self.case.size > LONG_INPUT and not fault.long
            if not fault.allowed if only_allowed else too_long:
                continue
            # Many faults give the same counts, so counts name none of those that change ids.
            if fault.of_counts != bool(self.mode.operation.counts) and not fault.allowed:
                continue
            for params in distinct(self._instances(fault)):
                found = None if (fault.id, params) in refuted else self._predictor(fault, params)
                if found and predict(found, self.mode, self.case.input) == seen:
                    yield Candidate(fault, params, found, next(numbers))

    def _ask(self, mode: Mode, inputs: Iterable[Input]) -> list[Question]:
        """Put what is new to the engine, and sort the answers into agreements and mismatches."""
        questions = [(mode, input) for input in distinct(inputs_for(self.context, mode, inputs))]
        fresh = []
        for _, input in questions:
            affordable = len(input) < self.short or self._size > 0
            if affordable and (mode, input) not in self._asked and self.limits.allow(mode, input):
                self._size -= len(input) * (len(input) >= self.short)
                fresh.append(input)
        for input, given in zip(fresh, self.engine.ask(mode, fresh) if fresh else [], strict=True):
            self._asked[mode, input] = given
            expected = predict(self.base, mode, input)
            if mode.gives_encoding and isinstance(given, Failure) and given.kind in NOT_ASKED:
                continue  # such as a request with no valid answer, which refutes nothing
            if comparable_form(mode, given) == expected:
                self._agreements.append((mode, input, expected))
            elif can_compare(expected, given):
                self._mismatches.append(Case(mode, input, given))
        return questions

    def _probe(self, inputs: Sequence[Input], *, both_ways: bool = False) -> list[Question]:
        if self._tight:
            made = distinct(inputs_for(self.context, self.mode, inputs))
            cheap = [one for one in made if len(one) < self.short] or made[:2]
            return self._ask(self.mode, telling(self.base, self._leaders, self.mode, cheap))
        few = [
            self.case.input,
            *(i for i in spread(inputs, _PROBES_IN_OTHER_MODES) if len(i) < 300),
        ]
        for mode in EVERY_MODE:
            akin = mode.op in (self.mode.op, self.mode.operation.same_as)
            akin = akin or (both_ways and mode.op in ("encode", "decode"))
            if akin and mode != self.mode and self.engine.info.offers(mode):
                self._ask(mode, few)
        return self._ask(self.mode, inputs)

    def _own_probes(self, candidate: Candidate) -> list[Input]:
        if candidate.probes is None:
            probes = candidate.fault.probes
            candidate.probes = list(probes(self.context, *candidate.params)) if probes else []
        return candidate.probes

    def _best_candidate(
        self, candidates: list[Candidate], near: list[Question]
    ) -> Candidate | None:
        """Return the best candidate that stands, dropping from the list those that fall."""
        for one in candidates:
            if not one.scored and not self._tight:
                self._probe(
                    [i for i in spread(self._own_probes(one), _FIRST_PROBES) if len(i) < 300]
                )
        while candidates:
            for one in candidates:
                one.explained += sum(
                    explains(one.predictor, c) for c in self._mismatches[one.scored :]
                )
                one.scored = len(self._mismatches)
            candidates.sort(key=Candidate.rank)
            leader = candidates[0]
            rivals = (c for c in candidates if c.explained == leader.explained)
            if self._is_refuted(leader):
                candidates.remove(leader)
            elif unprobed := [c for c in islice(rivals, _RIVALS_PROBED) if not c.probed]:
                for one in unprobed[:1] if not leader.probed else unprobed:
                    one.probed = True
                    if self._tight:
                        self._leaders = [c.predictor for c in (one, *candidates[:_RIVALS_PROBED])]
                        self._probe(self._general_probes())
                    self._probe(self._own_probes(one), both_ways=one.fault.decodes)
            elif self._is_proven(leader, near) and self._survives_ties(leader, candidates):
                return leader
            else:
                candidates.remove(leader)
        return None

    def _survives_ties(self, leader: Candidate, candidates: list[Candidate]) -> bool:
        """On texts, ties are rare and the simpler fault is named."""
        return True

    def _is_refuted(self, candidate: Candidate) -> bool:
        fresh = self._agreements[candidate.checked :][::-1]  # the latest probes are the sharpest
        fresh.sort(key=lambda agreement: len(agreement[1]) > 300)
        wrong = (
            input
            for mode, input, seen in fresh
            if predict(candidate.predictor, mode, input) != seen
        )
        if any(refutes(input, self.case.input) for input in wrong):
            return True
        candidate.checked = len(self._agreements)
        return False

    def _misses(self, candidate: Candidate, questions: list[Question]) -> int:
        cases = (
            Case(*question, self._asked[question])
            for question in questions
            if question in self._asked
        )
        return sum(not case.failure and not explains(candidate.predictor, case) for case in cases)

    def _is_conclusive(self, candidate: Candidate, near: list[Question]) -> bool:
        """Say whether it leaves too little unexplained for a narrow fault to do better."""
        is_exact = not self._misses(candidate, near) and not self._mispredicted(candidate)
        return is_exact and candidate.explained >= _CONCLUSIVE_COUNT

    def _mispredicted(self, candidate: Candidate) -> list[Case]:
        return [
            case
            for case in self._mismatches
            if not case.failure
            and not explains(candidate.predictor, case)
            and self._predicts_difference(candidate, case)
        ]

    def _is_proven(self, candidate: Candidate, near: list[Question]) -> bool:
        wrong = self._mispredicted(candidate)
        if candidate.fault.narrow and self._misses(candidate, near) > len(near) // 6:
            return False
        far = (c for c in self._mismatches if (c.mode, c.input) not in near)
        others = (case for case in far if case.input != self.case.input)
        if wrong and not any(explains(candidate.predictor, case) for case in others):
            return False
        if any(self._is_missed_part(candidate, case) for case in self._mismatches):
            return False
        # Another fault at work beside this one also shows where this one has nothing to say.
        shortest = sorted(wrong, key=lambda case: case.size)[:3]
        if sum(not self._is_apart(candidate, case) for case in shortest) * 2 <= len(shortest):
            return True
        # A port's version of a fault may differ from ours in rare cases. An excuse must be exact.
        fault, exceptions = candidate.fault, {case.input for case in wrong}
        if (
            fault.narrow
            or fault.allowed
            or candidate.explained < _CONCLUSIVE_COUNT * len(exceptions)
        ):
            return False
        self.inexact.add((fault.id, candidate.params))
        return True

    def _predicts_difference(self, candidate: Candidate, case: Case) -> bool:
        base = predict(self.base, case.mode, case.input)
        return bool(predict(candidate.predictor, case.mode, case.input) != base)

    def _is_missed_part(self, candidate: Candidate, case: Case) -> bool:
        """Say whether all of the shrunk input also fails with options that the candidate clears."""
        if (case.symptom, case.input) != (self.case.symptom, self.case.input) or not case.size:
            return False
        if self._predicts_difference(candidate, case):
            return False
        return bool(self._shrunk(candidate, case) == case.input)

    def _is_apart(self, candidate: Candidate, case: Case) -> bool:
        """Say whether a wrong answer shows where the candidate changes nothing.

        That may be on a part of its input, or with an option off, if the candidate is one that
        changes every answer with it on.
        """
        small = replace(case, input=self._shrunk(candidate, case))
        if not self._predicts_difference(candidate, small):
            return True
        modes = (mode for mode in case.mode.plainer() if mode.op == case.mode.op)
        plain = (replace(small, mode=mode) for mode in modes if self.engine.info.offers(mode))
        spared = (one for one in plain if not self._predicts_difference(candidate, one))
        return case.mode.takes_text and any(
            is_wrong(self.base, ask(self.engine, one.mode, one.input)) for one in spared
        )

    def _shrunk(self, candidate: Candidate, case: Case) -> Input:
        def fails(inputs: list[Input]) -> list[bool]:
            cases = map(Case, [case.mode] * len(inputs), inputs, self.engine.ask(case.mode, inputs))
            return [not one.failure and not explains(candidate.predictor, one) for one in cases]

        effort = replace(TIGHT, size=40 * (case.size + 20)) if self._tight else Effort(300_000)
        return shrink_input(case.mode, case.input, fails, effort)
