"""Give the wrong answers that have no cause their triggers, and one group for each behaviour."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from warnings import warn

from tokspec.impl.errors import TokspecWarning
from tokspec.oracles.engine import Engine
from tokspec.oracles.variation import Variation
from tokspec.properties.cases import Case, explains, inputs_for
from tokspec.properties.crash_limits import Limits
from tokspec.properties.diagnosis.backlog import Backlog
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.diagnosis.known_causes import KnownCauses
from tokspec.properties.diagnosis.localize import localize
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.model_context import ModelContext
from tokspec.properties.triggers.search import Behaviour, Search
from tokspec.spec.causes import Cause

Named = Mapping[Variation, FailureGroup]
_LARGEST_PART = 4
"""A wide cause that predicts more than so many answers for each unexplained one is left alone."""
_LONGEST_BORDERED = 40
_ORDINARY = "one two"
_SYMPTOMS = {
    "": "are wrong as a stream too",
    "error": "give an error instead",
    "malformed": "give a malformed reply instead",
}


class Explanations:
    """The behaviours found so far in one engine's unexplained answers.

    Beside unexplained answers, a cause may predict just one part of the same fault. One that is
    suspected of it is named only if it is a behaviour of its own, and predicts all of that.
    """

    def __init__(
        self, context: ModelContext, engine: Engine, causes: KnownCauses, backlog: Backlog
    ) -> None:
        self._context, self._engine, self._causes, self._backlog = context, engine, causes, backlog
        self._found: dict[object, list[Behaviour]] = {}
        self._stages: dict[object, Cause | None] = {}
        self._left_over: dict[object, int] = {}

    def search(self, named: Named, limits: Limits) -> None:
        """Experiment on each group that is new, or has since gained many other kinds of input."""
        for group in filter(_needs_a_trigger, self._backlog.groups()):
            parts, others = self._possible_parts(group, named), self._backlog.like(group.case)
            key = _key(group, parts)
            if key in self._found and not self._is_outdated(key, others):
                continue
            causes = self._causes.leaving_out({one.id for one in parts})
            search = Search(self._context, self._engine, causes, limits, group.case)
            try:
                found = search.behaviours(others, [named[one].case for one in parts])
            except (LookupError, ValueError) as error:
                # An odd model must not cost the user the finding.
                message = f"the search for a trigger failed with {error!r}; please report this"
                warn(message, TokspecWarning, stacklevel=1)
                found = []
            for one in found[1:]:
                stage = localize(self._context, self._engine, causes.predictor, one.case)
                self._stages[one.case.mode, one.case.input] = stage
            self._found[key], self._left_over[key] = found, _unmatched(found, others)

    def _possible_parts(self, group: FailureGroup, named: Named) -> list[Variation]:
        """Return the diagnosed causes that may predict just a part of this group's fault."""
        diagnosed = (one for one in self._causes.diagnosed.values() if one in named)
        alike = (one for one in diagnosed if named[one].case.symptom == group.case.symptom)
        return [
            one
            for one in alike
            if not one.allowed
            if CATALOGUE[one.id].narrow
            or (named[one].count <= _LARGEST_PART * group.count and self._borders(one, group.case))
        ]

    def _borders(self, cause: Variation, case: Case) -> bool:
        """Say whether a cause that ordinary text does not show needs only a part of a case."""
        mode, input, shows = case.mode, case.input, self._causes.shows
        if case.size > _LONGEST_BORDERED or case.failure:
            return False
        if any(shows(cause, mode, one) for one in inputs_for(self._context, mode, [_ORDINARY])):
            return False
        return any(shows(cause, mode, input[:at] + input[at + 1 :]) for at in range(len(input)))

    def _is_outdated(self, key: object, others: Sequence[Case]) -> bool:
        if self._engine.info.meter.is_tight:
            return False
        return _unmatched(self._found[key], others) > 2 * self._left_over[key] + len(others) // 20

    def applied(
        self, named: Named, unnamed: Sequence[FailureGroup]
    ) -> tuple[Named, list[FailureGroup]]:
        """Return the groups that keep their causes, and the others with their triggers."""
        kept, groups = dict(named), list[FailureGroup]()
        for group in unnamed:
            parts = self._possible_parts(group, kept) if _needs_a_trigger(group) else []
            found = self._found.get(_key(group, parts), [])
            owns = [self._own_behaviour(named[cause].case, found[1:]) for cause in parts]
            if _key(group, parts) in self._found:
                for cause in (one for one, own in zip(parts, owns, strict=True) if not own):
                    group = _taking_in(group, cause, kept.pop(cause))
            groups += self._divided(group, [one for one in found if one not in owns])
        return kept, self._folded(groups)

    def _folded(self, groups: list[FailureGroup]) -> list[FailureGroup]:
        """Fold a symptom into another whose trigger its inputs meet, such as errors beside ids."""
        for part in sorted(groups, key=lambda one: one.count):
            at = next((at for at, one in enumerate(groups) if self._takes_in(one, part)), None)
            if at is not None:
                whole = groups[at]
                also = f"Some such inputs {_SYMPTOMS[part.case.failure]}."
                groups[at] = replace(
                    whole,
                    count=whole.count + part.count,
                    digests=whole.digests and whole.digests + (part.digests or ()),
                    remark=f"{whole.remark} {also}".strip(),
                )
                groups = [one for one in groups if one is not part]
        return groups

    def _takes_in(self, whole: FailureGroup, part: FailureGroup) -> bool:
        mode, trigger = whole.case.mode, whole.trigger
        if not trigger or whole.case.failure or whole.split_from or whole.count < part.count:
            return False
        is_alike = part.case.mode.reference_mode == mode and part.case.symptom != whole.case.symptom
        is_whole = _needs_a_trigger(part) and not (part.split_from or part.set_apart)
        if not (is_alike and is_whole and part.case.failure in _SYMPTOMS):
            return False
        # A trigger that ordinary text meets would take in any other fault too.
        if any(map(trigger.matches, inputs_for(self._context, mode, [_ORDINARY]))):
            return False
        return all(
            trigger.matches(one.input) for one in (part.case, *self._backlog.like(part.case))
        )

    def _own_behaviour(self, case: Case, found: Sequence[Behaviour]) -> Behaviour | None:
        """Return the one that a named cause's case meets, if known causes predict all of it."""
        matching = (one for one in found if one.trigger.matches(case.input))
        predictor = self._causes.predictor
        return next((b for b in matching if all(explains(predictor, c) for c in b.failures)), None)

    def _divided(self, group: FailureGroup, found: Sequence[Behaviour]) -> Iterator[FailureGroup]:
        """Each open case counts under the first behaviour that it meets."""
        if not found:
            yield group
            return
        cases = [
            one for one in self._backlog.like(group.case) if not found[0].trigger.matches(one.input)
        ]
        parts = []
        for one in found[1:]:
            left = [case for case in cases if not one.trigger.matches(case.input)]
            stage, count = self._stages[one.case.mode, one.case.input], len(cases) - len(left)
            parts.append(
                FailureGroup(
                    one.case,
                    stage,
                    count,
                    trigger=one.trigger,
                    split_from=group,
                    taken_in=group.taken_in,
                    tested=one.failures,
                )
            )
            cases = left
        count = group.count - sum(one.count for one in parts)
        yield replace(
            group,
            count=count,
            trigger=found[0].trigger,
            set_apart=tuple(one.trigger for one in found[1:]),
            tested=found[0].failures,
        )
        yield from parts


def _needs_a_trigger(group: FailureGroup) -> bool:
    is_named, mode = group.cause and group.cause.is_identified, group.case.mode
    is_settled = group.earlier is None and not (group.is_cut_short or group.is_unsure)
    is_searched = (mode.takes_text or mode.takes_ids) and not mode.gives_encoding
    return is_settled and not is_named and is_searched


def _key(group: FailureGroup, parts: Sequence[Variation]) -> object:
    return group.case.mode, group.case.input, frozenset(parts)


def _unmatched(found: Sequence[Behaviour], cases: Sequence[Case]) -> int:
    short = (case.input for case in cases if case.size < 1000)
    return sum(not any(one.trigger.matches(input) for one in found) for input in short)


def _taking_in(group: FailureGroup, cause: Variation, part: FailureGroup) -> FailureGroup:
    """A baseline knows the part's wrong answers by the cause that predicts them."""
    names = [f"{cause.id} {instance}" for instance in cause.instances or [""]]
    digests = None if group.digests is None else (*group.digests, *names)
    return replace(
        group, count=group.count + part.count, digests=digests, taken_in=(*group.taken_in, cause.id)
    )
