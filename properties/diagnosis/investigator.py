"""Turn one engine's disagreements, however many, into a few findings.

The engine's *predictor* is the reference with every cause named so far applied. What it predicts
is counted under those causes. What it does not is shrunk against the predictor and diagnosed, which
separates one fault from another.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from warnings import warn

from tokspec.impl.errors import LoadError, TokspecWarning
from tokspec.oracles.budget import RunEnded, until
from tokspec.oracles.engine import Engine, Failure, Role
from tokspec.oracles.operations import CHAT, ENCODE
from tokspec.oracles.variation import Variation, apply_variations
from tokspec.properties.cases import Case, explains
from tokspec.properties.compare import Asked, EngineComparison
from tokspec.properties.crash_limits import Limits, always_stops, limits_after
from tokspec.properties.diagnosis import chat_stages, growth, smallest_case
from tokspec.properties.diagnosis.backlog import MOST_FAILURES, MOST_UNDIAGNOSED
from tokspec.properties.diagnosis.call_history import HistorySearch, repeatable
from tokspec.properties.diagnosis.chat_experiments import ChatExperiments
from tokspec.properties.diagnosis.encoding_experiments import OffsetsExperiments, PrepareExperiments
from tokspec.properties.diagnosis.experiments import Experiments, FaultInstance
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.diagnosis.grouping import Grouping
from tokspec.properties.diagnosis.localize import localize
from tokspec.properties.diagnosis.probes import neighbours
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.model_context import ModelContext
from tokspec.properties.triggers.effects import effect_of

MOST_CAUSES = 30
MOST_INSTANCES = 6
MOST_NARROW = 10
MOST_ALIKE = 2
"""Beyond so many of one fault, so many narrow causes, or so many of them with one effect, the
fault is taken to be wide and not catalogued."""
_MOST_TRIED_ALONE = 20
_TRIED_ON_OPTIONS = 2
_ROOM_FOR_ALL = 1000
_KINDS = {"offsets": OffsetsExperiments, "prepare": PrepareExperiments}
_ALWAYS = "It does so on ordinary inputs too; `tokspec smoke` tries an adapter in a second."
_SETTLING_SECONDS = 0.4
_OVERLAPS = "Another finding's cause bears on this input too, so fixing that may mend it."


class Investigator(Grouping):
    """Groups one engine's wrong answers by cause, experimenting on the engine to find each."""

    def __init__(self, context: ModelContext, engine: Engine, name: str, role: Role) -> None:
        super().__init__(context, engine, name, role)
        self._shrinking: list[Case] = []
        """The case that was last shrunk, then each smaller one, should the run end meanwhile."""

    def take(self, comparison: EngineComparison) -> None:
        """Account for what one unit of work saw."""
        self.record(comparison)
        self.diagnose(comparison)

    def record(self, comparison: EngineComparison) -> None:
        """Count the wrong answers, so that none is lost if the run stops before `diagnose`."""
        self._retract(comparison.agreements)
        cases = comparison.disagreements
        try:
            cases = self._encode_faults.at_their_source(cases) if self._encode_faults else cases
        except RunEnded:
            cases = self._but_for(cases, [c for c in cases if c.mode.gives_encoding], {"encode"})
        derived = (one for one in cases if one.mode == CHAT or one.mode.operation.counts)
        if unexplained := [one for one in derived if not self.cause_of(one)]:
            try:
                predictor, replaced = self.causes.predictor, {*map(id, unexplained)}
                traced = chat_stages.at_their_source(self.engine, predictor, unexplained)
                cases = [one for one in cases if id(one) not in replaced] + traced
            except RunEnded:
                of_chats = [one for one in unexplained if one.mode.takes_chat]
                cases = self._but_for(cases, of_chats, {"render", "encode", "count"})
        self._assign(cases)
        if self.causes.options:
            for case in sorted(cases, key=lambda one: one.size)[:_TRIED_ON_OPTIONS]:
                if not self.cause_of(case):
                    self._switches_options(case)

    def _but_for(self, cases: list[Case], untraced: list[Case], sources: set[str]) -> list[Case]:
        """Leave out what the run ended too soon to trace, if it may stem from a reported fault."""
        faults = (group for group, excuse in self.groups(experiment=False) if not excuse)
        if not any(one.case.mode.op in sources and one.property != "growth" for one in faults):
            return cases
        left_out = {id(one) for one in untraced if not one.stopped_engine}
        return [one for one in cases if id(one) not in left_out]

    def diagnose(self, comparison: EngineComparison) -> None:
        """Shrink and diagnose the recorded wrong answers that no known cause explains."""
        meter = self.engine.info.meter
        most = MOST_UNDIAGNOSED if meter.left > _ROOM_FOR_ALL else 3
        try:
            while (case := self._backlog.next(most)) is not None:
                self.investigate(case, comparison.calls)
            self._separate_from_state(comparison)
            if meter.is_limited:  # nothing may be left for it at the end
                self._shrink_listed()
                self._explain()
        except RunEnded:
            while (case := self._backlog.next()) is not None:
                self._settle(case)
            raise
        if self._backlog.has_too_many_failures:
            self.limits = replace(self.limits, abandoned=True)
        self._backlog.trim()

    def _settle(self, case: Case) -> None:
        """Judge an open case without asking the engine, which can be asked no more."""
        steps = self._shrinking if self._shrinking[:1] == [case] else [case]
        # A cause that was just accepted may explain the smaller ones, and not `case` itself.
        by_size = sorted(steps, key=lambda one: one.size)
        small = next(filter(self.causes.is_wrong, by_size), case)
        if self._switches_options(small):
            return
        experiments = self._experiments(small)
        instance = None
        with suppress(RunEnded), until(self.engine.info.meter.deadline + _SETTLING_SECONDS):
            instance = experiments.allowed_instance(self.causes.tried)
        if instance:
            self._accept(instance, small)
        else:
            group = FailureGroup(
                small, is_cut_short=True, is_unsure=experiments.may_be_unicode_version
            )
            self._backlog.mark_undiagnosed(case, group)

    def _separate_from_state(self, comparison: EngineComparison) -> None:
        """Keep a finding on state from standing for wrong answers that do not depend on it."""
        for symptom in self._backlog.symptoms(stateful=True):
            cases = [c for c in comparison.disagreements if c.symptom == symptom]
            cases = [case for case in cases if not self.cause_of(case)]
            same = repeatable(self.engine, cases)
            self._backlog.mark_stateful(cases, but=same)
            for tries, case in enumerate(sorted(same, key=lambda case: case.size)):
                if symptom in self._backlog.symptoms(stateful=False):
                    break
                if tries == _MOST_TRIED_ALONE:
                    self._backlog.unverified += len(same) - tries
                    break
                if not self.cause_of(case):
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
        case = Case(self.engine.info.fixed(ENCODE), found.text, [], "growth")
        remark = found.describe(self.name)
        self._slow = [FailureGroup(case, found.cause, remark=remark, property="growth")]
        sources = ["long pieces", "runs", *(() if found.cause else ["documents"])]
        longest_by_source = dict.fromkeys(sources, len(found.text) // 2)
        self.limits = self.limits.joined(Limits(longest=longest_by_source))

    def _is_wrong(self, case: Case) -> bool:
        is_wrong = self.causes.is_wrong(case)
        self._shrinking += [case] * is_wrong
        return is_wrong

    def investigate(self, case: Case, calls: Sequence[Asked]) -> None:
        """Name the cause of an open case, or record it as undiagnosed. `calls` came before it."""
        if undiagnosed_group := self._shrink_and_diagnose(case, calls):
            self._backlog.mark_undiagnosed(case, undiagnosed_group)

    def _shrink_and_diagnose(self, case: Case, calls: Sequence[Asked]) -> FailureGroup | None:
        """Return the undiagnosed group of `case`, or None once its cause is named."""
        if isinstance(case.actual, Failure) and not case.actual.alone:
            return FailureGroup(case, earlier=())
        self._shrinking = [case]
        with until(self.engine.info.meter.deadline):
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
        if cause := chat_stages.template_not_used(self.context, self.engine, fresh):
            return FailureGroup(fresh, cause)
        if self._switches_options(fresh) or self._name_cause(fresh):
            return None
        if self._involves_inexact_cause(fresh):
            return FailureGroup(fresh, remark=_OVERLAPS)
        unsure = self.engine.info.meter.is_tight and self._experiments(fresh).may_be_unicode_version
        return replace(self._localized(fresh), is_unsure=unsure)

    def _localized(self, case: Case) -> FailureGroup:
        return FailureGroup(case, localize(self.context, self.engine, self.causes.predictor, case))

    def _seems_wide(self, case: Case) -> bool:
        narrow = [key for key in self.causes.diagnosed if CATALOGUE[key[0]].narrow]
        counts = Counter(id for id, _ in narrow)
        if counts.total() >= MOST_NARROW or MOST_INSTANCES in counts.values():
            return True

        def effect(one: Case) -> str:
            return effect_of(self.context, self.context.reference, one).general

        faults = (key for key in narrow if not CATALOGUE[key[0]].allowed)
        alike = {key[0] for key in faults if effect(self.diagnoses[key].case) == effect(case)}
        return len(alike) >= MOST_ALIKE and not case.mode.takes_chat

    def _involves_inexact_cause(self, case: Case) -> bool:
        """Say whether a cause that is known to be inexact contributes to this wrong answer."""
        inexact = (self.causes.diagnosed.get(instance) for instance in self.causes.inexact)
        return any(one and self.causes.shows(one, case.mode, case.input) for one in inexact)

    def _experiments(self, case: Case, known: Sequence[Variation] | None = None) -> Experiments:
        known = self.causes.all if known is None else known
        kind = ChatExperiments if case.mode.takes_chat else _KINDS.get(case.mode.op, Experiments)
        return kind(self.context, self.engine, known, case, self.limits)

    def _diagnose(
        self, case: Case, known: Sequence[Variation], *also: Case
    ) -> FaultInstance | None:
        experiments = self._experiments(case, known)
        others = [*also, *self._backlog.like(case)[:60]]
        fits = not self._seems_wide(case) and not self._involves_inexact_cause(case)
        try:
            with until(self.engine.info.meter.deadline):
                found = experiments.diagnose(others, self.causes.tried, narrow=fits)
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
        for old, cause in self.causes.diagnosed.items():
            if self.causes.shows(cause, case.mode, case.input):
                rest, own = [c for c in self.causes.all if c != cause], self._groups[cause].case
                new = self._diagnose(case, rest, own)
                rival = [CATALOGUE[new[0]].variation(new[1])] if new else []
                if rival and explains(apply_variations(self.context.definition, rest + rival), own):
                    self._withdraw(old)
                    return new
                break
        return None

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
        self._accept(instance, case)
        fault = CATALOGUE[instance[0]]
        if fault.narrow and not fault.allowed and not self.engine.info.meter.is_tight:
            self._ask_neighbours(case)
        return True

    def _ask_neighbours(self, case: Case) -> None:
        """Wrong ones are investigated in turn, and show a cause to be a part of a wider fault."""
        mode = case.mode
        inputs = [
            i for i in neighbours(self.context, mode, case.input) if self.limits.allow(mode, i)
        ]
        answers = self.engine.ask(mode, inputs) if inputs else []
        cases = (Case(mode, *pair, case.source) for pair in zip(inputs, answers, strict=True))
        self._assign([one for one in cases if not one.failure and self.causes.is_wrong(one)])
