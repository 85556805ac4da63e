"""Turn one engine's disagreements, however many, into a few findings.

The engine's *predictor* is the reference with every cause named so far applied. What it predicts
is counted under those causes. What it does not is shrunk against the predictor and diagnosed, which
separates one fault from another.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from warnings import warn

from tokspec.impl.errors import LoadError, TokspecWarning
from tokspec.oracles import deviations
from tokspec.oracles.engine import BudgetSpent, Engine, Failure, Role
from tokspec.oracles.operations import CHAT, ENCODE, Input
from tokspec.oracles.variation import Variation, apply_variations
from tokspec.properties.cases import Case, Question, ask, explains, is_wrong, predict
from tokspec.properties.compare import Asked, EngineComparison
from tokspec.properties.crash_limits import Limits, always_stops, limits_after
from tokspec.properties.diagnosis import chat_stages, growth, smallest_case
from tokspec.properties.diagnosis.backlog import MOST_FAILURES, Backlog
from tokspec.properties.diagnosis.call_history import HistorySearch, repeatable
from tokspec.properties.diagnosis.chat_experiments import ChatExperiments
from tokspec.properties.diagnosis.experiments import Experiments, FaultInstance, refutes
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.diagnosis.known_causes import KnownCauses
from tokspec.properties.diagnosis.localize import localize
from tokspec.properties.diagnosis.remarks import with_remarks
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.model_context import ModelContext
from tokspec.spec.causes import merged

MOST_CAUSES = 30
MOST_INSTANCES = 6
MOST_NARROW = 10
"""Beyond so many of one fault, or so many narrow causes, the fault is wide and not catalogued."""
_MOST_TRIED_ALONE = 20
_ALWAYS = "It does so on ordinary inputs too; `tokspec smoke` tries an adapter in a second."
_A_PART = "Other wrong answers have no known cause, so this may be one part of a wider fault."
_OVERLAPS = "Another finding's cause bears on this input too, so fixing that may mend it."


class Investigator:
    """Groups one engine's wrong answers by cause, experimenting on the engine to find each."""

    def __init__(self, context: ModelContext, engine: Engine, name: str, role: Role) -> None:
        self.context, self.engine, self.name, self.role = context, engine, name, role
        self.limits = Limits()
        self.causes = KnownCauses(context, engine.info)
        self._backlog = Backlog()
        self._groups: dict[Variation, FailureGroup] = {}
        self._unshrunk: set[Variation] = set()
        self._slow: list[FailureGroup] = []

    def take(self, comparison: EngineComparison) -> None:
        """Account for what one unit of work saw."""
        self.record(comparison)
        self.diagnose(comparison)

    def record(self, comparison: EngineComparison) -> None:
        """Count the wrong answers, so that none is lost if the run stops before `diagnose`."""
        self._retract(comparison.agreements)
        cases = comparison.disagreements
        unexplained = [one for one in cases if one.mode == CHAT and not self._cause_of(one)]
        with suppress(BudgetSpent):
            if unexplained:
                traced = chat_stages.at_their_source(
                    self.engine, self.causes.predictor, unexplained
                )
                replaced = {*map(id, unexplained)}
                cases = [one for one in cases if id(one) not in replaced] + traced
        self._assign(cases)

    def diagnose(self, comparison: EngineComparison) -> None:
        """Shrink and diagnose the recorded wrong answers that no known cause explains."""
        while (case := self._backlog.next()) is not None:
            self.investigate(case, comparison.calls)
        self._separate_from_state(comparison)
        if self._backlog.has_too_many_failures:
            self.limits = replace(self.limits, abandoned=True)
        self._backlog.trim()

    def _separate_from_state(self, comparison: EngineComparison) -> None:
        """Keep a finding on state from standing for wrong answers that do not depend on it."""
        for symptom in self._backlog.symptoms(stateful=True):
            cases = [c for c in comparison.disagreements if c.symptom == symptom]
            cases = [case for case in cases if not self._cause_of(case)]
            same = repeatable(self.engine, cases)
            self._backlog.mark_stateful(cases, but=same)
            for tries, case in enumerate(sorted(same, key=lambda case: case.size)):
                if symptom in self._backlog.symptoms(stateful=False):
                    break
                if tries == _MOST_TRIED_ALONE:
                    self._backlog.unverified += len(same) - tries
                    break
                if not self._cause_of(case):
                    if HistorySearch(self.engine, self.causes.predictor, case).after([]):
                        self.investigate(case, comparison.calls)

    @property
    def diagnoses(self) -> dict[FaultInstance, FailureGroup]:
        return {instance: self._groups[cause] for instance, cause in self.causes.diagnosed.items()}

    @property
    def undiagnosed_groups(self) -> Sequence[FailureGroup]:
        return self._backlog.undiagnosed_groups

    def adopt_diagnosis(self, instance: FaultInstance, case: Case) -> None:
        """Take an earlier investigation's cause as found, if it explains `case`."""
        if instance in self.causes.refuted or instance in self.causes.diagnosed:
            return
        # Another build of tokspec may have another catalogue.
        with suppress(LoadError, LookupError, TypeError, ValueError):
            cause = self.causes.add(instance)
            if explains(self.causes.predictor, case):
                self._groups[cause] = FailureGroup(case, cause)
                return
        self.causes.remove(instance)

    def adopt_undiagnosed_group(self, group: FailureGroup) -> None:
        """Take an earlier investigation's undiagnosed group as found."""
        self._backlog.adopt(group)
        if group.earlier is None and group.case.failure in MOST_FAILURES:
            # A timeout for each experiment, in each worker, would use up a campaign's budget.
            self._avoid(group.case, experiment=group.case.failure != "timeout")

    def _avoid(self, case: Case, *, experiment: bool = True) -> None:
        """Spare the engine the inputs that would fail as this one does."""
        more = limits_after(self.context, self.engine, case, experiment=experiment)
        self.limits = self.limits.joined(more)

    def measure_growth(self, longest: int) -> None:
        if found := growth.measure(self.context, self.engine, longest):
            self.add_growth(found)

    def add_growth(self, found: growth.Growth) -> None:
        case, remark = Case(ENCODE, found.text, [], "growth"), found.describe(self.name)
        self._slow = [FailureGroup(case, found.cause, remark=remark, property="growth")]
        sources = ["long pieces", "runs", *(() if found.cause else ["documents"])]
        longest_by_source = dict.fromkeys(sources, len(found.text) // 2)
        self.limits = self.limits.joined(Limits(longest=longest_by_source))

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
                wrong = bound and predict(self.causes.with_only(cause), mode, input) != right
                if wrong and refutes(input, self._groups[cause].case.input):
                    self._withdraw(instance)
                    return

    def _cause_of(self, case: Case) -> Variation | None:
        """Return the cause under which to count a case that the predictor predicts."""
        if isinstance(case.actual, Failure):
            details = (self.context.definition, case.mode, case.input, case.actual)
            if found := deviations.known_failure(self.engine.info, *details):
                return found
        known = self.causes.all
        if not known or not explains(self.causes.predictor, case):
            return None
        likely = [c for c in known if c.stage in case.mode.operation.stages]
        if len(likely) < 2:
            return (likely or known)[0]
        # A fault goes before a note, so that an input with both is never excused.
        likely.sort(key=lambda cause: (bool(self._excuse(cause)), -self._count(cause)))
        right = predict(self.context.reference, case.mode, case.input)
        return next((cause for cause in likely if self._shows(cause, case, right)), likely[0])

    def _count(self, cause: Variation) -> int:
        return self._groups[cause].count if cause in self._groups else 0

    def _shows(self, cause: Variation, case: Case, right: object) -> bool:
        return bool(predict(self.causes.with_only(cause), case.mode, case.input) != right)

    def _assign(self, cases: Iterable[Case]) -> None:
        """Count each input once, under its cause or as open."""
        counted: set[tuple[Input, object]] = set()
        unexplained: list[Case] = []
        repeated: list[Case] = []
        for case in cases:
            cause = self._cause_of(case)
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

    def _is_wrong(self, case: Case) -> bool:
        """Say whether the answer is wrong in a way that no known cause explains."""
        if not is_wrong(self.context.reference, case):
            return False
        if case.mode.op == "stream":
            # Half a character, cut off by shrinking, has no one right stream.
            text = str(predict(self.context.reference, case.mode, case.input))
            if self.context.bytes_of_ids(case.input).count(b"\xef\xbf\xbd") < text.count("\ufffd"):
                return False
        return not explains(self.causes.predictor, case) and not (
            case.failure and self._cause_of(case)
        )

    def investigate(self, case: Case, calls: Sequence[Asked]) -> None:
        """Name the cause of an open case, or record it as undiagnosed. `calls` came before it."""
        if undiagnosed_group := self._shrink_and_diagnose(case, calls):
            self._backlog.mark_undiagnosed(case, undiagnosed_group)

    def _shrink_and_diagnose(self, case: Case, calls: Sequence[Asked]) -> FailureGroup | None:
        """Return the undiagnosed group of `case`, or None once its cause is named."""
        if isinstance(case.actual, Failure) and not case.actual.alone:
            return FailureGroup(case, earlier=())
        small = smallest_case.on_engine(self.engine, self.limits, case, self._is_wrong)
        if small.failure in MOST_FAILURES:
            undiagnosed_group = self._localized(small)
            if always_stops(self.context, self.engine, small):
                self.limits = self.limits.joined(Limits(barred=frozenset([small.mode])))
                return replace(undiagnosed_group, remark=_ALWAYS)
            self._avoid(small)
            return undiagnosed_group
        for met in self.undiagnosed_groups:
            if met.case == replace(small, source=met.case.source):
                return met
        history = HistorySearch(self.engine, self.causes.predictor, case)
        fresh = history.after([], small) or (history.after([]) if small != case else None)
        if fresh is None:
            known = any(group.earlier for group in self.undiagnosed_groups)
            skip = known or not self.engine.info.can_restart
            earlier, again = (None if skip else history.history(calls)) or ([], case)
            return FailureGroup(again, history.cause(earlier, again), earlier=earlier)
        if self._name_cause(fresh):
            return None
        if self._involves_inexact_cause(fresh):
            return FailureGroup(fresh, remark=_OVERLAPS)
        return self._localized(fresh)

    def _localized(self, case: Case) -> FailureGroup:
        return FailureGroup(case, localize(self.context, self.engine, self.causes.predictor, case))

    @property
    def _seems_wide(self) -> bool:
        counts = Counter(id for id, _ in self.causes.diagnosed if CATALOGUE[id].narrow)
        return counts.total() >= MOST_NARROW or MOST_INSTANCES in counts.values()

    def _involves_inexact_cause(self, case: Case) -> bool:
        """Say whether a cause that is known to be inexact contributes to this wrong answer."""
        right = predict(self.context.reference, case.mode, case.input)
        inexact = (self.causes.diagnosed.get(instance) for instance in self.causes.inexact)
        return any(cause and self._shows(cause, case, right) for cause in inexact)

    def _diagnose(
        self, case: Case, known: Sequence[Variation], *also: Case
    ) -> FaultInstance | None:
        kind = ChatExperiments if case.mode.takes_chat else Experiments
        experiments = kind(self.context, self.engine, known, case, self.limits)
        others = [*also, *self._backlog.like(case)[:60]]
        fits = not self._seems_wide and not self._involves_inexact_cause(case)
        tried = self.causes.refuted | self.causes.diagnosed.keys()
        try:
            found = experiments.diagnose(others, tried, narrow=fits)
        except (LookupError, ValueError) as error:
            # A catalogued fault that trips over an odd model must not cost the user the finding.
            warn(
                f"diagnosis failed with {error!r}; please report this", TokspecWarning, stacklevel=1
            )
            return None
        self.causes.inexact |= experiments.inexact & {found}
        if found and experiments.rivals:
            self.causes.rivals[found[0]] = experiments.rivals
        return found

    def _revision(self, case: Case) -> FaultInstance | None:
        """Withdraw a cause that is wrong about `case`, if a rival explains both it and its own."""
        right = predict(self.context.reference, case.mode, case.input)
        for old, cause in self.causes.diagnosed.items():
            if self._shows(cause, case, right):
                rest, own = [c for c in self.causes.all if c != cause], self._groups[cause].case
                new = self._diagnose(case, rest, own)
                rival = [CATALOGUE[new[0]].variation(new[1])] if new else []
                if rival and explains(apply_variations(self.context.definition, rest + rival), own):
                    self._withdraw(old)
                    return new
                break
        return None

    def _withdraw(self, instance: FaultInstance) -> None:
        group = self._groups.pop(self.causes.diagnosed[instance])
        self.causes.remove(instance)
        self.causes.refuted.add(instance)
        self._backlog.add_to_count(group.case.symptom, max(group.count - 1, 0))
        self._assign([group.case])

    def _name_cause(self, case: Case) -> bool:
        if not case.mode.operation.stages:
            return False
        if len(self.causes.diagnosed) + len(self.causes.refuted) >= MOST_CAUSES:
            return False
        instance = self._revision(case) or self._diagnose(case, self.causes.all)
        if instance is None:
            return False
        if sum(id == instance[0] for id, _ in self.causes.diagnosed) >= MOST_INSTANCES:
            return False
        cause = self.causes.add(instance)
        self._groups[cause] = FailureGroup(case, cause)
        for old, other in list(self.causes.diagnosed.items()):
            # A narrow cause, or one that needed another's help, yields to one that needs none.
            own = self._groups[other].case
            weak = CATALOGUE[old[0]].narrow or not explains(self.causes.with_only(other), own)
            if old != instance and weak and explains(self.causes.with_only(cause), own):
                self._withdraw(old)
        self._assign(self._backlog.reopen(lambda case: self._cause_of(case) is not None))
        self._groups[cause].count += self._backlog.pop_settled_count()
        return True

    def _excuse(self, cause: Variation | None) -> str:
        if cause and cause.allowed:
            return f"{cause.clause} allows this answer too."
        listed = cause not in self.causes.diagnosed.values()
        ours = self.role == "oracle" or self.engine.info.reads == "derived"
        return (
            deviations.excuse(cause.id, self.name, self.engine.info)
            if cause and listed and ours
            else ""
        )

    @property
    def has_fault(self) -> bool:
        faults = (cause for cause in self._groups if not self._excuse(cause))
        return any(faults) or bool(self._backlog) or bool(self._slow)

    @property
    def unverified(self) -> int:
        """How many wrong answers were counted under a cause without being compared with it."""
        return self._backlog.unverified

    def groups(
        self, *, experiment: bool = True, digests: bool = False
    ) -> list[tuple[FailureGroup, str]]:
        """Return what is known so far: one group for each cause, with its excuse if it has one.

        With `digests`, a group that stands for all unexplained answers of its kind lists them.
        """
        while experiment and self._unshrunk:
            cause = self._unshrunk.pop()
            self._shrink_known(self._groups[cause], cause)
        folded: dict[str, FailureGroup] = {}
        for group in self._groups.values():
            assert group.cause
            first = folded.setdefault(group.cause.id, replace(group, count=0))
            first.count += group.count
        for id, group in folded.items():
            group.cause = merged([cause for cause in self._groups if cause.id == id])
            narrow = id in CATALOGUE and CATALOGUE[id].narrow and not CATALOGUE[id].allowed
            group.remark = _A_PART if narrow and self._backlog.like(group.case) else group.remark
        excuses = {cause.id: self._excuse(cause) for cause in self._groups}
        groups = [(group, excuses[id]) for id, group in folded.items()]
        for group in self._backlog.groups():
            if digests and group.earlier is None:  # answers that depend on state vary by run
                group.digests = self._backlog.digests(group, self._recorded_as)
            groups.append((group, ""))
        groups += [(group, "") for group in self._slow]
        remarked = partial(with_remarks, self.context, self.engine, self.causes)
        return [(remarked(one) if experiment and not why else one, why) for one, why in groups]

    def _recorded_as(self, case: Case) -> Case | None:
        """Return the case by which a baseline knows an open one, or None if a cause explains it."""
        if self._cause_of(case):
            return None
        # Which inputs crash before their trigger is known depends on the order of the work.
        if case.failure in MOST_FAILURES:
            if trigger := self.limits.trigger_in(case.mode, case.input):
                return replace(case, mode=trigger.mode, input=trigger.input)
        return case

    def _shrink_known(self, group: FailureGroup, cause: Variation) -> None:
        """Shrink a listed deviation on its predictor, and keep the result if the engine agrees."""
        case, reference = group.case, self.context.reference
        if case.failure or cause not in self.causes.all:
            return
        input = smallest_case.between(self.causes.with_only(cause), reference, case)
        small = replace(ask(self.engine, case.mode, input), source=case.source)
        if explains(self.causes.predictor, small) and not explains(reference, small):
            group.case = small
