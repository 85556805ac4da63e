"""Turn one engine's disagreements, however many, into a few findings.

The engine's *twin* is the reference with every cause named so far applied. What the twin predicts
is counted under those causes. What it does not is shrunk against the twin and diagnosed, which
peels several faults apart.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal
from warnings import warn

from tokspec.impl.errors import TokspecWarning
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles import deviations
from tokspec.oracles.engine import ENCODE, Engine, Failure, Input, LocalEngine, Mode
from tokspec.oracles.variation import Variation, twin
from tokspec.properties import claims, growth
from tokspec.properties.cases import Case, Question, comparable, contains, explains, predict
from tokspec.properties.comparing import Asked, EngineReport, Limits
from tokspec.properties.diagnosis import Recipe, Trial, refutes
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.history import Replayer
from tokspec.properties.leads import Lead
from tokspec.properties.narrowing import narrow
from tokspec.properties.shrinking import COSTLY, THOROUGH, Effort, shrink
from tokspec.properties.traits import Traits

Role = Literal["oracle", "subject"]
Symptom = tuple[str, str]

MOST_CAUSES = 30
MOST_INSTANCES = 6
"""Of one fault. More than this are taken for a wider fault that is not in the catalogue."""
MOST_DEAD_ENDS = 7
MOST_KEPT_OPEN = 300
MOST_FAILURES = {"crash": 80, "malformed": 80, "timeout": 8}
_EFFORTS = {"crash": COSTLY, "malformed": COSTLY, "timeout": Effort(20_000, successes=2, width=1)}
LONGEST_AVOIDED = 300


class Investigator:
    def __init__(self, traits: Traits, engine: Engine, name: str, role: Role) -> None:
        self.traits, self.engine, self.name, self.role = traits, engine, name, role
        self.limits = Limits()
        self._deviations = deviations.known(engine.info, traits.definition)
        self._recipes: dict[Recipe, Variation] = {}
        self._refuted: set[Recipe] = set()
        self._leads: dict[Variation, Lead] = {}
        self._unshrunk: set[Variation] = set()
        self._open: dict[Symptom, list[Case]] = {}
        self._overflow: Counter[Symptom] = Counter()
        self._dead_ends: list[Lead] = []
        self._tried: Counter[tuple[str, Symptom]] = Counter()
        self._failures: Counter[str] = Counter()
        self._slow: list[Lead] = []
        self._rebuild()

    def _rebuild(self) -> None:
        named = self._recipes.values()
        self._known = [one for one in named if CATALOGUE[one.id].first]
        self._known += [*self._deviations, *(one for one in named if not CATALOGUE[one.id].first)]
        self.twin = (
            twin(self.traits.definition, self._known) if self._known else self.traits.reference
        )
        self._alone: dict[Variation, Tokenizer] = {}

    def take(self, report: EngineReport) -> None:
        """Account for what one unit of work saw."""
        self._retract(report.agreements)
        self._file(report.disagreements)
        while (case := self._next()) is not None:
            self._investigate(case, report.calls)
        for kind, most in MOST_FAILURES.items():
            if self._failures[kind] > most:
                self.limits = replace(self.limits, retired=True)

    def measure_growth(self, longest: int) -> None:
        if found := growth.measure(self.traits, self.engine, longest):
            remark = (
                f"{self.name} takes {found.seconds:.1f} s on these {len(found.text):,} characters, "
                f"{found.ratio:.0f} times as long as on a sixteenth of them."
            )
            case = Case(ENCODE, found.text, [], "growth")
            self._slow = [Lead(case, found.cause, remark=remark, property="growth")]
            sources = ["long pieces", "runs", *(() if found.cause else ["documents"])]
            longest_by_source = dict.fromkeys(sources, len(found.text) // 2)
            self.limits = replace(self.limits, longest={**self.limits.longest, **longest_by_source})

    def _retract(self, agreements: Iterable[Question]) -> None:
        """Drop a cause that predicted a difference where there was none."""
        for mode, input in agreements if self._recipes else ():
            right = predict(self.traits.reference, mode, input)
            if predict(self.twin, mode, input) == right:
                continue
            for recipe, cause in list(self._recipes.items()):
                # An engine whose encoder has a fault need not show it in its decoder.
                bound = mode.op == "encode" or cause.stage == "decode"
                wrong = bound and predict(self._with_only(cause), mode, input) != right
                if wrong and refutes(input, self._leads[cause].case.input):
                    self._withdraw(recipe)
                    return

    def _with_only(self, cause: Variation) -> Tokenizer:
        if len(self._known) > 1 and cause not in self._alone:
            self._alone[cause] = twin(self.traits.definition, [cause])
        return self._alone.get(cause, self.twin)

    def _culprit(self, case: Case) -> Variation | None:
        """Return the cause under which to count a case that the twin predicts."""
        if isinstance(case.actual, Failure):
            details = (self.traits.definition, case.mode, case.input, case.actual)
            if found := deviations.known_failure(self.engine.info, *details):
                return found
        if not self._known or not explains(self.twin, case):
            return None
        likely = [c for c in self._known if (c.stage == "decode") != (case.mode.op == "encode")]
        if len(likely) > 1:
            # A fault goes before a note, so that an input with both is never excused.
            likely.sort(key=lambda cause: (bool(self._excuse(cause)), -self._count(cause)))
            right = predict(self.traits.reference, case.mode, case.input)
            likely.insert(0, next((c for c in likely if self._shows(c, case, right)), likely[0]))
        return (likely or self._known)[0]

    def _count(self, cause: Variation) -> int:
        return self._leads[cause].count if cause in self._leads else 0

    def _shows(self, cause: Variation, case: Case, right: object) -> bool:
        return predict(self._with_only(cause), case.mode, case.input) != right

    def _file(self, cases: Iterable[Case]) -> None:
        """Count each input once, under its cause or as open."""
        counted: set[tuple[Input, object]] = set()
        for case in cases:
            cause = self._culprit(case)
            if (case.input, cause or case.symptom) in counted:
                continue
            counted.add((case.input, cause or case.symptom))
            if cause is None:
                self._open.setdefault(case.symptom, []).append(case)
                self._failures[case.failure] += 1
                continue
            if cause not in self._leads:
                self._unshrunk.add(cause)
            lead = self._leads.setdefault(cause, Lead(case, cause))
            lead.count += 1
            if cause in self._unshrunk and len(case.input) < len(lead.case.input):
                lead.case = case
        for symptom, open in self._open.items():
            self._overflow[symptom] += max(len(open) - MOST_KEPT_OPEN, 0)
            # Each source keeps its shortest, so that a loud fault leaves room for a quiet one.
            open.sort(key=lambda case: len(case.input))
            place: Counter[str] = Counter()
            open.sort(key=lambda case: place.update([case.source]) or place[case.source])
            del open[MOST_KEPT_OPEN:]

    def _next(self) -> Case | None:
        for symptom, cases in self._open.items():
            ends = [lead.case.input for lead in self._dead_ends if lead.case.symptom == symptom]
            if cases and not ends:
                return cases[0]
            for case in cases if len(self._dead_ends) < MOST_DEAD_ENDS else ():
                if self._tried[case.source, symptom] < 1 and not any(
                    case.input == end or contains(case.input, end) for end in ends
                ):
                    return case
        return None

    def _failing(self, mode: Mode, inputs: list[Input], failure: str) -> list[Case | None]:
        """Ask the engine; return the cases that go wrong in this way and have no known cause."""
        allowed = [input for input in inputs if self.limits.allow("", input)]
        answers = dict(zip(allowed, self.engine.ask(mode, allowed) if allowed else [], strict=True))
        cases = (Case(mode, i, answers.get(i, Failure("skipped"))) for i in inputs)
        return [
            case if case.failure == failure and self._is_wrong(case) else None for case in cases
        ]

    def _is_wrong(self, case: Case) -> bool:
        right = predict(self.traits.reference, case.mode, case.input)
        if not comparable(right, case.actual) or explains(self.traits.reference, case):
            return False
        if case.mode.op == "stream" and "\ufffd" in str(right):
            text = str(right)  # half a character, cut off by shrinking, has no one right stream
            if self.traits.bytes_of_ids(case.input).count(b"\xef\xbf\xbd") < text.count("\ufffd"):  # type: ignore[arg-type]
                return False
        return not explains(self.twin, case) and not (case.failure and self._culprit(case))

    def _shrunk(self, case: Case) -> Case:
        """Return the case at its smallest, in the plainest mode in which it goes wrong."""
        smallest = case
        plainer = [
            Mode(case.mode.op),
            replace(case.mode, add_special=False),
            replace(case.mode, parse_special=True),
        ]
        plainer = (
            [Mode("decode"), replace(case.mode, op="decode"), *plainer]
            if case.mode.op == "stream"
            else plainer
        )
        for mode in dict.fromkeys(plainer) if case.failure != "timeout" else ():
            if mode != case.mode and mode.needs <= self.engine.info.can:
                if found := self._failing(mode, [case.input], case.failure)[0]:
                    smallest = found
                    break
        seen: dict[Input, Case] = {}

        def fails(inputs: list[Input]) -> list[bool]:
            cases = self._failing(smallest.mode, inputs, case.failure)
            seen.update((one.input, one) for one in cases if one)
            return list(map(bool, cases))

        input = shrink(case.input, fails, _EFFORTS.get(case.failure, THOROUGH))
        return replace(seen.get(input, smallest), source=case.source)

    def _investigate(self, case: Case, calls: Sequence[Asked]) -> None:
        self._tried[case.source, case.symptom] += 1
        if isinstance(case.actual, Failure) and not case.actual.alone:
            self._dead_ends.append(Lead(case, earlier=()))
            return
        small = self._shrunk(case)
        if small.failure in MOST_FAILURES:
            self._give_up(case, Lead(small, narrow(self.traits, self.engine, small)))
            if len(small.input) > LONGEST_AVOIDED:
                longest = {**self.limits.longest, case.source: len(small.input) - 1}
                self.limits = replace(self.limits, longest=longest)
            else:
                self.limits = replace(self.limits, avoid=(*self.limits.avoid, small.input))
            return
        if met := next(
            (e for e in self._dead_ends if e.case == replace(small, source=e.case.source)), None
        ):
            self._give_up(case, met)
            return
        replayer = Replayer(self.engine, self.twin, case)
        fresh = replayer.after([], small) or (replayer.after([]) if small != case else None)
        if fresh is None:
            known = next((lead for lead in self._dead_ends if lead.earlier), None)
            earlier, again = (None if known else replayer.history(calls)) or ([], case)
            self._give_up(case, Lead(again, replayer.cause(earlier, again), earlier=earlier))
        elif not self._name_cause(fresh):
            self._give_up(case, Lead(fresh, narrow(self.traits, self.engine, fresh)))

    def _give_up(self, case: Case, lead: Lead) -> None:
        if lead.case.symptom != case.symptom:  # it turned out to fail in a plainer way too
            self._open.setdefault(lead.case.symptom, []).extend(self._open.pop(case.symptom))
            self._overflow[lead.case.symptom] += self._overflow.pop(case.symptom, 0)
        self._dead_ends.append(lead)

    def _diagnose(self, case: Case, known: Sequence[Variation], *also: Case) -> Recipe | None:
        trial = Trial(self.traits, self.engine, known, case, self.limits)
        others = [*also, *self._open.get(case.symptom, [])[:60]]
        try:
            return trial.diagnose(others, self._refuted | self._recipes.keys())
        except (LookupError, ValueError) as error:
            # A catalogued fault that trips over an odd model must not cost the user the finding.
            warn(
                f"diagnosis failed with {error!r}; please report this", TokspecWarning, stacklevel=1
            )
            return None

    def _revision(self, case: Case) -> Recipe | None:
        """Withdraw a cause that is wrong about `case`, if a rival explains both it and its own."""
        right = predict(self.traits.reference, case.mode, case.input)
        for old, cause in self._recipes.items():
            if self._shows(cause, case, right):
                rest, own = [c for c in self._known if c != cause], self._leads[cause].case
                new = self._diagnose(case, rest, own)
                rival = [CATALOGUE[new[0]].variation(new[1])] if new else []
                if rival and explains(twin(self.traits.definition, rest + rival), own):
                    self._withdraw(old)
                    return new
                break
        return None

    def _withdraw(self, recipe: Recipe) -> None:
        self._refuted.add(recipe)
        lead = self._leads.pop(self._recipes.pop(recipe))
        self._overflow[lead.case.symptom] += max(lead.count - 1, 0)
        self._rebuild()
        self._file([lead.case])

    def _name_cause(self, case: Case) -> bool:
        if len(self._recipes) + len(self._refuted) >= MOST_CAUSES:
            return False
        recipe = self._revision(case) or self._diagnose(case, self._known)
        if recipe is None or sum(id == recipe[0] for id, _ in self._recipes) >= MOST_INSTANCES:
            return False
        cause = self._recipes[recipe] = CATALOGUE[recipe[0]].variation(recipe[1])
        self._leads[cause] = Lead(case, cause)
        self._rebuild()
        for old, other in list(self._recipes.items()):
            fitted = old != recipe and CATALOGUE[old[0]].narrow
            if fitted and explains(self._with_only(cause), self._leads[other].case):
                self._withdraw(old)
        reopened = [one for cases in self._open.values() for one in cases]
        self._open = {}
        self._failures.subtract(one.failure for one in reopened)
        self._file(reopened)
        for symptom in [symptom for symptom in self._overflow if not self._open.get(symptom)]:
            self._leads[cause].count += self._overflow.pop(symptom)
        self._dead_ends = [e for e in self._dead_ends if e.case.failure in MOST_FAILURES]
        self._tried.clear()
        return True

    def _excuse(self, cause: Variation | None) -> str:
        if cause and cause.allowed:
            return f"{cause.clause} allows this answer too."
        listed = cause is not None and cause not in self._recipes.values()
        ours = self.role == "oracle" or self.engine.info.reads == "derived"
        return f"A known deviation of {self.name}." if listed and ours else ""

    @property
    def has_fault(self) -> bool:
        faults = (cause for cause in self._leads if not self._excuse(cause))
        return any(faults) or any(self._open.values()) or bool(self._slow)

    def leads(self, *, experiment: bool = True) -> list[tuple[Lead, str]]:
        """Return what is known so far: one lead for each cause, with its excuse if it has one."""
        while experiment and self._unshrunk:
            cause = self._unshrunk.pop()
            self._shrink_known(self._leads[cause], cause)
        folded: dict[str, Lead] = {}
        for lead in self._leads.values():
            assert lead.cause
            first = folded.setdefault(lead.cause.id, replace(lead, count=0))
            first.count += lead.count
            if first.cause and lead.cause.detail not in first.cause.detail:
                first.cause = replace(
                    first.cause, detail=f"{first.cause.detail}; {lead.cause.detail}"
                )
        excuses = {cause.id: self._excuse(cause) for cause in self._leads}
        leads = [(lead, excuses[id]) for id, lead in folded.items()]
        leads += [(lead, "") for lead in (*self._unexplained(), *self._slow)]
        return [(self._remarked(one) if experiment and not why else one, why) for one, why in leads]

    def _unexplained(self) -> Iterable[Lead]:
        for symptom, cases in self._open.items():
            ends = [lead for lead in self._dead_ends if lead.case.symptom == symptom]
            ends.sort(
                key=lambda lead: (lead.earlier is not None, not lead.earlier, len(lead.case.input))
            )
            count = len(cases) + self._overflow[symptom]
            # An interrupted run may not have got round to shrinking any.
            for lead in (ends or [Lead(case) for case in cases])[:1] if cases else ():
                yield replace(lead, count=count)

    def _shrink_known(self, lead: Lead, cause: Variation) -> None:
        """Shrink a listed deviation on its twin alone, and keep the result if the engine agrees."""
        mode, alone, reference = lead.case.mode, self._with_only(cause), self.traits.reference
        if lead.case.failure or cause not in self._known:
            return

        def fails(inputs: list[Input]) -> list[bool]:
            return [predict(alone, mode, i) != predict(reference, mode, i) for i in inputs]

        input = shrink(lead.case.input, fails, Effort(200_000))
        small = Case(mode, input, self.engine.ask(mode, [input])[0], lead.case.source)
        if explains(self.twin, small) and not explains(reference, small):
            lead.case = small

    def _remarked(self, lead: Lead) -> Lead:
        """Add the properties that the cause breaks by itself; the engine may have other faults."""
        text, cause = (
            lead.case.input,
            next((c for c in self._known if c.id == (lead.cause and lead.cause.id)), None),
        )
        if not cause or not isinstance(text, str) or len(text) > LONGEST_AVOIDED:
            return lead
        alone = LocalEngine(self._with_only(cause), self.name)
        named = (claims.PROPERTIES[name] for name in claims.WITHOUT_THE_REFERENCE)
        broken = (
            p
            for p in named
            if p.needs in self.engine.info.can and any(p.breaches(self.traits, alone, text))
        )
        also = " and ".join(f"{one.name} ({one.clause})" for one in broken)
        return replace(lead, remark=f"This breaks {also}.") if also else lead
