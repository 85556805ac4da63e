"""An investigator that starts from what earlier ones, in any process or night, worked out."""

from ast import literal_eval
from collections.abc import Callable, Iterable, Sequence
from typing import cast

from tokspec import results
from tokspec.campaign.kept import Lesson
from tokspec.campaign.tasks import Witnessed
from tokspec.findings import cause_of
from tokspec.ledger import version
from tokspec.oracles.engine import Engine, Role
from tokspec.oracles.variation import Stage, Variation
from tokspec.outcomes import from_call, to_call
from tokspec.properties.cases import Case, explains
from tokspec.properties.comparing import Asked
from tokspec.properties.investigation import Investigator
from tokspec.properties.leads import Lead
from tokspec.properties.traits import Traits

_VERSION = version()


class Recaller(Investigator):
    def __init__(
        self,
        traits: Traits,
        engine: Engine,
        name: str,
        role: Role,
        announce: Callable[["Recaller", Case], None],
    ) -> None:
        """`announce` hears of each disagreement before it is shrunk, which can take long."""
        super().__init__(traits, engine, name, role)
        self.versions = f"{_VERSION} {engine.info.version}"
        self._announce = announce

    def investigate(self, case: Case, calls: Sequence[Asked]) -> None:
        self._announce(self, case)
        super().investigate(case, calls)

    def suspect(self, case: Case) -> Witnessed:
        witness = to_call(case.mode, case.input)
        return Lesson("suspect", self.name, self.versions, witness, case.source), case.actual

    def lessons(self) -> list[Witnessed]:
        """Return the causes, in the order in which they apply, then the dead ends."""
        causes = [self._lesson(repr(recipe), lead) for recipe, lead in self.diagnoses.items()]
        return causes + [self._lesson("", lead) for lead in self.dead_ends]

    def _lesson(self, recipe: str, lead: Lead) -> Witnessed:
        case, found = lead.case, None if recipe else lead.cause
        lesson = Lesson(
            "cause" if recipe else "dead end",
            *(self.name, self.versions, to_call(case.mode, case.input), case.source, recipe),
            earlier=None if lead.earlier is None else tuple(to_call(*q) for q in lead.earlier),
            cause=cause_of(found) if found else None,
            clause=found.clause if found else "",
            inexact=recipe in map(repr, self.causes.inexact),
        )
        return lesson, case.actual

    def has_refuted(self, lesson: Lesson) -> bool:
        return lesson.recipe in map(repr, self.causes.refuted)

    def recall(self, lessons: Iterable[Witnessed], refuted: Iterable[Lesson] = ()) -> None:
        """Take as found, with no experiment, each lesson that accounts for something."""
        self.causes.refuted.update(literal_eval(lesson.recipe) for lesson in refuted)
        for lesson, actual in sorted(lessons, key=lambda pair: pair[0].kind != "cause"):
            case = Case(*from_call(lesson.witness), actual, lesson.source)
            if explains(self.causes.twin, case):
                continue
            if lesson.kind == "cause":
                recipe = literal_eval(lesson.recipe)
                self.adopt_diagnosis(recipe, case)
                if lesson.inexact:
                    self.causes.inexact.add(recipe)
            elif lesson.kind == "dead end":
                self.adopt_dead_end(_dead_end(lesson, case))


def _dead_end(lesson: Lesson, case: Case) -> Lead:
    lead = Lead(case)
    if known := lesson.cause:
        stage = cast(Stage, known.stage)
        about = (known.title, known.fix, known.detail, results.instances(known))
        lead.cause = Variation(known.id, stage, lesson.clause, *about)
    if lesson.earlier is not None:
        lead.earlier = [from_call(call) for call in lesson.earlier]
    return lead
