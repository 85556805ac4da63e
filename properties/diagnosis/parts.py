"""Tell whether a cause, or a second symptom, is only a part of an unexplained fault."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

from tokspec.oracles.engine import Engine
from tokspec.oracles.operations import DECODE, Input, Mode
from tokspec.oracles.variation import Variation
from tokspec.properties.cases import Case, inputs_for, predict
from tokspec.properties.crash_limits import Limits
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.diagnosis.known_causes import KnownCauses
from tokspec.properties.diagnosis.probes import general_probes
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.inputs.sweeps.base import spread
from tokspec.properties.model_context import ModelContext
from tokspec.properties.triggers.effects import effect_of
from tokspec.properties.triggers.id_symbols import alphabet_of, has_symbols

Named = Mapping[Variation, FailureGroup]
Neighbour = tuple[Input, Input | None]
"""An input near a case, and what was put in to make it, if that could fail by itself."""
ORDINARY = "one two"
_LARGEST_PART = 4
"""A cause that predicts more than so many answers for each unexplained one borders on none."""
_LONGEST_BORDERED = 40
_MOST_SYMBOLS = 8
_NEIGHBOURS, _FEW_NEIGHBOURS = 12, 3
_OFTEN = 0.25
_MOST_DECODED = 12


def _suspects(
    context: ModelContext, causes: KnownCauses, named: Named, group: FailureGroup
) -> list[Variation]:
    """Return the causes that look like a part of the group's fault, without asking the engine."""

    def borders(cause: Variation) -> bool:
        """Ordinary text does not show it, and it needs only a part of the group's case."""
        mode, input = group.case.mode, group.case.input
        if not has_symbols(mode) or group.case.failure or group.case.size > _LONGEST_BORDERED:
            return False
        if named[cause].count > _LARGEST_PART * group.count:
            return False
        if any(causes.shows(cause, mode, one) for one in inputs_for(context, mode, [ORDINARY])):
            return False
        shorter = (input[:at] + input[at + 1 :] for at in range(len(input)))
        return any(causes.shows(cause, mode, one) for one in shorter)

    def is_in_the_model_too(cause: Variation) -> bool:
        """A model is one loop, and its faults have much the same effect on many words."""
        if cause.stage != "model" or (group.cause and group.cause.stage != "model"):
            return False
        ours = effect_of(context, causes.leaving_out({cause.id}).predictor, named[cause].case)
        is_alike = ours.kind == effect_of(context, causes.predictor, group.case).kind
        return is_alike and named[cause].count <= _LARGEST_PART * group.count

    alike = _of_symptom(causes, named, group.case)
    return [c for c in alike if CATALOGUE[c.id].narrow or borders(c) or is_in_the_model_too(c)]


def _of_symptom(causes: KnownCauses, named: Named, case: Case) -> list[Variation]:
    diagnosed = (one for one in causes.diagnosed.values() if one in named and not one.allowed)
    return [one for one in diagnosed if named[one].case.symptom == case.symptom]


@dataclass(frozen=True)
class PartTests:
    """The experiments that show a cause or a symptom to belong with unexplained answers."""

    context: ModelContext
    engine: Engine
    limits: Limits

    def parts(self, causes: KnownCauses, named: Named, group: FailureGroup) -> list[Variation]:
        """Return the causes that may be a part of the group's fault, or of another such part."""
        case, found = group.case, _suspects(self.context, causes, named, group)
        while has_symbols(case.mode) and not case.failure:
            rest = causes.leaving_out({one.id for one in found})
            others = [case, *(named[one].case for one in found)]
            more = [
                one
                for one in _of_symptom(rest, named, case)
                if self._has_their_effect(rest, one, named[one].case, others)
                or self._has_wrong_neighbours(rest, named[one].case)
            ]
            if not more:
                break
            found += more
        return found

    def _has_their_effect(
        self, causes: KnownCauses, cause: Variation, own: Case, others: Sequence[Case]
    ) -> bool:
        """The engine does the same to both, or much the same while the cause often mispredicts."""
        without = causes.leaving_out({cause.id}).predictor
        ours = effect_of(self.context, without, own)
        theirs = [effect_of(self.context, causes.predictor, one) for one in others]
        if ours.exact and ours.exact in (one.exact for one in theirs):
            return True
        if ours.kind in (one.kind for one in theirs) and any(
            self._are_of_added_tokens(own, one) for one in others
        ):
            return True
        if ours.kind not in (one.kind for one in theirs):
            return False
        probes = inputs_for(self.context, own.mode, general_probes(self.context))
        claimed = [one for one in probes if causes.shows(cause, own.mode, one)]
        wrong = self._are_wrong(causes, own.mode, spread(claimed, 3 * self._few))
        return sum(wrong) > max(1, _OFTEN * len(wrong))

    def _are_of_added_tokens(self, *cases: Case) -> bool:
        """Say whether each is one added token alone. Causes go by type, and a fault may not."""
        added = {*self.context.added_ids, *(token.content for token in self.context.added)}
        each = (alphabet_of(self.context, one.mode).split(one.input) for one in cases)
        return all(len(symbols) == 1 and symbols[0] in added for symbols in each)

    def _has_wrong_neighbours(self, causes: KnownCauses, case: Case) -> bool:
        """Say whether one kind of change to a case often gives an answer that nothing predicts."""
        for group in self._neighbours(case):
            wrong = [*compress(group, self._are_wrong(causes, case.mode, [i for i, _ in group]))]
            put_in = [part for _, part in wrong if part is not None]
            count = len(wrong) - sum(self._are_wrong(causes, case.mode, put_in))
            if count and count >= _OFTEN * len(group):
                return True
        return False

    def _neighbours(self, case: Case) -> Iterator[list[Neighbour]]:
        """Yield the case with each symbol in turn replaced, then among others, then reversed."""
        alphabet = alphabet_of(self.context, case.mode)
        symbols, join = alphabet.split(case.input), alphabet.join
        if not 0 < len(symbols) <= _MOST_SYMBOLS:
            return
        for at, like in enumerate(symbols):
            before, after = symbols[:at], symbols[at + 1 :]
            yield [
                (join([*before, one, *after]), join([one]) if before or after else None)
                for one in alphabet.akin(like, self._few)
            ]
        yield [(join([one, *symbols, one]), join([one, one])) for one in alphabet.ordinary[:3]]
        yield [(join(symbols[::-1]), None)]

    @property
    def _few(self) -> int:
        return _FEW_NEIGHBOURS if self.engine.info.meter.is_tight else _NEIGHBOURS

    def _are_wrong(self, causes: KnownCauses, mode: Mode, inputs: Sequence[Input]) -> list[bool]:
        allowed = [one for one in inputs if self.limits.allow(mode, one)]
        answers = self.engine.ask(mode, allowed) if allowed else []
        cases = (Case(mode, *pair) for pair in zip(allowed, answers, strict=True))
        wrong = {one.input for one in cases if not one.failure and causes.is_wrong(one)}
        return [one in wrong for one in inputs]

    def decodes_its_own_ids(self, wrong: Sequence[Case]) -> bool:
        """Say whether the engine's wrong ids decode, on it alone, to the right text.

        Its encoder and its decoder then share one mistake, such as a wrong table of ids.
        """
        reference, texts = self.context.reference, {}
        wrong = [one for one in wrong if one.size < _LONGEST_BORDERED and not one.failure]
        for case in spread(wrong, _MOST_DECODED) if self.engine.info.offers(DECODE) else ():
            ids = tuple(case.actual)
            text = predict(reference, DECODE, predict(reference, case.mode, case.input))
            if self.limits.allow(DECODE, ids) and predict(reference, DECODE, ids) != text:
                texts[ids] = text
        return len(texts) > 1 and self.engine.ask(DECODE, [*texts]) == [*texts.values()]
