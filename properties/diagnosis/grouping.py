"""Count each of one engine's wrong answers, under a cause or as open, and list the groups."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from tokspec.oracles.budget import until
from tokspec.oracles.engine import Engine, Role
from tokspec.oracles.operations import ENCODING_OPERATIONS, Input
from tokspec.oracles.variation import Variation
from tokspec.properties.cases import Case, Question, explains, predict
from tokspec.properties.crash_limits import Limits
from tokspec.properties.diagnosis import smallest_case
from tokspec.properties.diagnosis.backlog import MOST_FAILURES, Backlog
from tokspec.properties.diagnosis.encode_faults import EncodeFaults
from tokspec.properties.diagnosis.experiments import FaultInstance, refutes
from tokspec.properties.diagnosis.explanations import Explanations
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.diagnosis.impact import Impacts
from tokspec.properties.diagnosis.known_causes import KnownCauses
from tokspec.properties.diagnosis.remarks import by_cause_id, with_remarks
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.model_context import ModelContext

_UNSURE = "on recent characters, and the budget was too small to tell that from what UNI-2 allows."


class Grouping:
    """What is known of an engine. `Investigator` adds the experiments that find causes."""

    def __init__(self, context: ModelContext, engine: Engine, name: str, role: Role) -> None:
        self.context, self.engine, self.name, self.role = context, engine, name, role
        self.limits = Limits()
        self.causes = KnownCauses(context, engine.info)
        self._encode_faults = None
        if "encode" in engine.info.can and not ENCODING_OPERATIONS.isdisjoint(engine.info.can):
            engine = EncodeFaults(context, engine, self.causes, self._is_excused)
            self.engine = self._encode_faults = engine
        self._backlog = Backlog()
        self._groups: dict[Variation, FailureGroup] = {}
        self._unshrunk: set[Variation] = set()
        self._slow: list[FailureGroup] = []
        self._explanations = Explanations(context, engine, self.causes, self._backlog)
        self.impacts = Impacts(context, engine, self.causes)

    def _retract(self, agreements: Iterable[Question]) -> None:
        """Drop a cause that predicted a difference where there was none."""
        if not self.causes.diagnosed:
            return
        for mode, input in agreements:
            right = predict(self.context.reference, mode, input)
            if predict(self.causes.predictor, mode, input) == right:
                continue
            for instance, cause in list(self.causes.diagnosed.items()):
                # An engine whose encoder has a fault need not show it in its decoder.
                bound = mode.op == "encode" or cause.stage in mode.operation.stages
                wrong = bound and self.causes.shows(cause, mode, input)
                if wrong and refutes(input, self._groups[cause].case.input):
                    self._withdraw(instance)
                    return

    def cause_of(self, case: Case) -> Variation | None:
        """Return the cause under which to count a case that the predictor predicts."""
        if found := self.causes.of_failure(case):
            return found
        known = self.causes.all
        if not known or not explains(self.causes.predictor, case):
            return None
        likely = [c for c in known if c.stage in case.mode.operation.stages]
        if self.causes.options and case.mode.takes_ids:  # its vocabulary may be another
            likely = [c for c in known if c.stage != "chat"]
        if case.mode.gives_encoding:  # a cause of any earlier stage may show in it
            likely = [c for c in known if c.stage not in ("chat", "decode")]
        if len(likely) < 2:
            return (likely or known)[0]
        # A fault goes before a note, so that an input with both is never excused.
        likely.sort(key=lambda cause: (bool(self._excuse(cause)), -self._count(cause)))
        return next((c for c in likely if self.causes.shows(c, case.mode, case.input)), likely[0])

    def _count(self, cause: Variation) -> int:
        return self._groups[cause].count if cause in self._groups else 0

    def _assign(self, cases: Iterable[Case]) -> None:
        """Count each input once, under its cause or as open."""
        counted: set[tuple[Input, object]] = set()
        unexplained: list[Case] = []
        repeated: list[Case] = []
        for case in cases:
            cause = self.cause_of(case)
            if (case.input, cause or case.symptom) in counted:
                repeated += [case] * (cause is None)
                continue
            counted.add((case.input, cause or case.symptom))
            if cause is None:
                unexplained.append(case)
                continue
            if cause not in self._groups:
                self._unshrunk.add(cause)
            group = self._groups.setdefault(cause, FailureGroup(case, cause))
            group.count += 1
            if cause in self._unshrunk and case.size < group.case.size:
                group.case = case
        self._backlog.add(unexplained, repeated)

    def _switches_options(self, case: Case) -> bool:
        if is_switched := self.causes.switch_options(case):
            self._reopen(case, self.cause_of(case))
        return is_switched

    def _reopen(self, case: Case, cause: Variation | None) -> None:
        """Assign the open cases again, now that `cause` explains `case`."""
        self._assign(self._backlog.reopen(lambda one: self.cause_of(one) is not None))
        if (settled := self._backlog.pop_settled_count()) and cause:
            self._groups.setdefault(cause, FailureGroup(case, cause)).count += settled

    def _withdraw(self, instance: FaultInstance) -> None:
        group = self._groups.pop(self.causes.diagnosed[instance])
        self.causes.remove(instance)
        self.causes.refuted.add(instance)
        self._backlog.add_to_count(group.case.symptom, max(group.count - 1, 0))
        self._assign([group.case])

    def _accept(self, instance: FaultInstance, case: Case) -> None:
        cause = self.causes.add(instance)
        self._groups[cause] = FailureGroup(case, cause)
        for old, other in list(self.causes.diagnosed.items()):
            # A narrow cause, or one that needed another's help, yields to one that needs none.
            own = self._groups[other].case
            weak = CATALOGUE[old[0]].narrow or not explains(self.causes.with_only(other), own)
            if old != instance and weak and explains(self.causes.with_only(cause), own):
                self._withdraw(old)
        self._reopen(case, cause)

    def _excuse(self, cause: Variation) -> str:
        return self.causes.excuse(cause, self.name, self.role)

    def _is_excused(self, case: Case) -> bool:
        cause = self.cause_of(case)
        return bool(cause and self._excuse(cause))

    def excuse_test(self) -> Callable[[Case], bool]:
        """Return a quick test of whether notes alone account for a recorded wrong answer."""
        if not self.has_fault:
            return lambda case: True
        if not (causes := tuple(one for one in self.causes.all if self._excuse(one))):
            return lambda case: False
        return partial(explains, self.causes.with_just(causes))

    @property
    def has_fault(self) -> bool:
        faults = (cause for cause in self._groups if not self._excuse(cause))
        return any(faults) or bool(self._backlog) or bool(self._slow)

    def pop_unverified(self) -> int:
        """Return, and forget, how many wrong answers were counted under a cause unchecked."""
        count, self._backlog.unverified = self._backlog.unverified, 0
        return count

    def why_incomplete(self) -> list[str]:
        unsure = sum(one.count for one in self._backlog.groups() if one.is_unsure)
        return [f"{unsure:,} answers of {self.name} differ {_UNSURE}"] * bool(unsure)

    def _shrink_listed(self) -> None:
        while self._unshrunk:
            group = self._groups[cause := self._unshrunk.pop()]
            with until(self.engine.info.meter.deadline):
                group.case = smallest_case.of_listed(self.engine, self.causes, cause, group.case)

    def _explain(self) -> None:
        with until(self.engine.info.meter.deadline):
            self._explanations.search(self._groups, self.limits)

    def groups(
        self, *, experiment: bool = True, digests: bool = False
    ) -> list[tuple[FailureGroup, str]]:
        """Return what is known so far: one group for each cause, with its excuse if it has one.

        With `digests`, a group that stands for all unexplained answers of its kind lists them.
        """
        if experiment:
            self._shrink_listed()
            self._explain()
        unnamed = [one for one in self._backlog.groups() if not one.is_unsure]
        for group in unnamed:
            if digests and group.earlier is None:  # answers that depend on state vary by run
                group.digests = self._backlog.digests(group, self._recorded_as)
        named, unnamed = self._explanations.applied(self._groups, unnamed)
        excuses = {cause.id: self._excuse(cause) for cause in named}
        groups = [(group, excuses[id]) for id, group in by_cause_id(named, self._backlog).items()]
        groups += [(group, "") for group in (*unnamed, *self._slow)]
        return [
            (self._with_more(one) if experiment and not why else one, why) for one, why in groups
        ]

    def _with_more(self, group: FailureGroup) -> FailureGroup:
        """Return a fault's group with its remarks and its impact."""
        group = with_remarks(self.context, self.engine, self.causes, group)
        with until(self.engine.info.meter.deadline):
            return replace(group, impact=self.impacts.of(group, self.limits))

    def _recorded_as(self, case: Case) -> Case | None:
        """Return the case by which a baseline knows an open one, or None if a cause explains it."""
        if self.cause_of(case):
            return None
        # Which inputs crash before their trigger is known depends on the order of the work.
        if case.failure in MOST_FAILURES:
            if trigger := self.limits.trigger_in(case.mode, case.input):
                return replace(case, mode=trigger.mode, input=trigger.input)
        return case
