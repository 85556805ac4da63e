"""Give the wrong answers that have no cause their triggers, and one group for each behaviour."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from warnings import warn

from tokspec.impl.errors import TokspecWarning
from tokspec.oracles.engine import Engine
from tokspec.oracles.operations import ENCODE
from tokspec.oracles.variation import Variation
from tokspec.properties.cases import Case, explains
from tokspec.properties.crash_limits import Limits
from tokspec.properties.diagnosis.backlog import Backlog
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.diagnosis.folding import folded
from tokspec.properties.diagnosis.known_causes import KnownCauses
from tokspec.properties.diagnosis.localize import localize
from tokspec.properties.diagnosis.parts import Named, PartTests
from tokspec.properties.model_context import ModelContext
from tokspec.properties.triggers.search import Behaviour, Search
from tokspec.spec.causes import Cause


@dataclass(frozen=True)
class _Explained:
    """What the experiments on one group have shown."""

    parts: list[Variation]
    """The causes that may predict just a part of its fault."""
    behaviours: list[Behaviour]
    stages: list[Cause | None]
    """Of each behaviour after the first."""
    left_over: int
    """How many of its cases met no trigger."""
    decodes_alike: bool


class Explanations:
    """The behaviours found so far in one engine's unexplained answers.

    Beside unexplained answers, a cause may predict just one part of the same fault. One that is
    suspected of it is named only if it is a behaviour of its own, and predicts all of that.
    """

    def __init__(
        self, context: ModelContext, engine: Engine, causes: KnownCauses, backlog: Backlog
    ) -> None:
        self._context, self._engine, self._causes, self._backlog = context, engine, causes, backlog
        self._explained: dict[object, _Explained] = {}

    def search(self, named: Named, limits: Limits) -> None:
        """Experiment on each group that is new, or has since gained many other kinds of input."""
        for group in (one for one in self._backlog.groups() if one.needs_a_trigger):
            key = self._key(group)
            if group.case.mode in limits.barred:  # it fails on any input, as its remark says
                continue
            if key in self._explained and not self._is_outdated(self._explained[key], group):
                continue
            try:
                self._explained[key] = self._explain(group, named, limits)
            except (LookupError, ValueError) as error:
                # An odd model must not cost the user the finding.
                message = f"the search for a trigger failed with {error!r}; please report this"
                warn(message, TokspecWarning, stacklevel=1)

    def _key(self, group: FailureGroup) -> object:
        return group.case.mode, group.case.input, frozenset(self._causes.diagnosed)

    def _explain(self, group: FailureGroup, named: Named, limits: Limits) -> _Explained:
        context, engine, others = self._context, self._engine, self._backlog.like(group.case)
        tests = PartTests(context, engine, limits)
        parts = tests.parts(self._causes, named, group)
        causes = self._causes.leaving_out({one.id for one in parts})
        shrunk = [group.case, *(named[one].case for one in parts)]
        found = Search(context, engine, causes, limits, shrunk, others).behaviours()
        is_encoding = len(found) < 2 and group.case.symptom == (ENCODE.op, "")
        return _Explained(
            parts=parts,
            behaviours=found,
            stages=[localize(context, engine, causes.predictor, one.case) for one in found[1:]],
            left_over=_unmatched(found, others),
            decodes_alike=is_encoding and tests.decodes_its_own_ids([*shrunk, *others]),
        )

    def _is_outdated(self, known: _Explained, group: FailureGroup) -> bool:
        if self._engine.info.meter.is_tight:
            return False
        others = self._backlog.like(group.case)
        return _unmatched(known.behaviours, others) > 2 * known.left_over + len(others) // 20

    def applied(
        self, named: Named, unnamed: Sequence[FailureGroup]
    ) -> tuple[Named, list[FailureGroup]]:
        """Return the groups that keep their causes, and the others with their triggers."""
        kept, groups = dict(named), list[FailureGroup]()
        for group in unnamed:
            known = self._explained.get(self._key(group)) if group.needs_a_trigger else None
            if known is None:
                groups.append(group)
                continue
            owns = []
            for cause in filter(kept.__contains__, known.parts):
                if own := self._own_behaviour(named[cause].case, known.behaviours[1:]):
                    owns.append(own)
                else:
                    group = _taking_in(group, cause, kept.pop(cause))
            others = zip(known.behaviours[1:], known.stages, strict=True)
            groups += self._divided(
                replace(group, decodes_alike=known.decodes_alike),
                next(iter(known.behaviours), None),
                [(one, stage) for one, stage in others if one not in owns],
            )
        return kept, folded(self._context, self._backlog, groups)

    def _own_behaviour(self, case: Case, found: Sequence[Behaviour]) -> Behaviour | None:
        """Return the one that a named cause's case meets, if known causes predict all of it."""
        matching = (one for one in found if one.trigger.matches(case.varied))
        predictor = self._causes.predictor
        return next((b for b in matching if all(explains(predictor, c) for c in b.failures)), None)

    def _divided(
        self,
        group: FailureGroup,
        first: Behaviour | None,
        others: Sequence[tuple[Behaviour, Cause | None]],
    ) -> list[FailureGroup]:
        """Each open case counts under the first behaviour that it meets."""
        if first is None:
            return [group]
        cases = [c for c in self._backlog.like(group.case) if not first.trigger.matches(c.varied)]
        parts = []
        for one, stage in others:
            left = [case for case in cases if not one.trigger.matches(case.varied)]
            parts.append(
                FailureGroup(
                    one.case,
                    stage,
                    count=len(cases) - len(left),
                    trigger=one.trigger,
                    split_from=group,
                    taken_in=group.taken_in,
                    tested=one.failures,
                )
            )
            cases = left
        whole = replace(
            group,
            count=group.count - sum(one.count for one in parts),
            trigger=first.trigger,
            set_apart=tuple(one.trigger for one, _ in others),
            tested=first.failures,
        )
        return [whole, *parts]


def _unmatched(found: Sequence[Behaviour], cases: Sequence[Case]) -> int:
    short = (case.varied for case in cases if case.size < 1000)
    return sum(not any(one.trigger.matches(input) for one in found) for input in short)


def _taking_in(group: FailureGroup, cause: Variation, part: FailureGroup) -> FailureGroup:
    """A baseline knows the part's wrong answers by the cause that predicts them."""
    names = [f"{cause.id} {instance}" for instance in cause.instances or [""]]
    digests = None if group.digests is None else (*group.digests, *names)
    return replace(
        group, count=group.count + part.count, digests=digests, taken_in=(*group.taken_in, cause.id)
    )
