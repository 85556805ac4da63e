"""Reuse the diagnoses that were made earlier, in any process or on any night."""

from ast import literal_eval
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from tokspec.campaign.records import CachedDiagnosis
from tokspec.campaign.tasks import Reproduced
from tokspec.findings import results
from tokspec.findings.outcomes import from_call, to_call
from tokspec.oracles.engine import Engine, Role
from tokspec.properties.cases import Case, explains
from tokspec.properties.compare import Asked
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.diagnosis.investigator import Investigator
from tokspec.properties.model_context import ModelContext
from tokspec.runner.result_builder import version


class CachingInvestigator(Investigator):
    """An investigator whose diagnoses can be stored, and taken up by another."""

    def __init__(
        self,
        context: ModelContext,
        engine: Engine,
        name: str,
        role: Role,
        announce: Callable[["CachingInvestigator", Case], None],
    ) -> None:
        """`announce` hears of each disagreement before it is shrunk, which can take long."""
        super().__init__(context, engine, name, role)
        self.versions = f"{version()} {engine.info.version}"
        self._announce = announce

    def investigate(self, case: Case, calls: Sequence[Asked]) -> None:
        self._announce(self, case)
        super().investigate(case, calls)

    def suspect(self, case: Case) -> Reproduced:
        witness = to_call(case.mode, case.input)
        return CachedDiagnosis(
            kind="suspect",
            engine=self.name,
            versions=self.versions,
            witness=witness,
            source=case.source,
        ), case.actual

    def cached_diagnoses(self) -> list[Reproduced]:
        """Return the causes, in the order in which they apply, then the undiagnosed groups."""
        causes = [self._cached(repr(recipe), group) for recipe, group in self.diagnoses.items()]
        return causes + [self._cached("", group) for group in self.undiagnosed_groups]

    def _cached(self, recipe: str, group: FailureGroup) -> Reproduced:
        case, found = group.case, None if recipe else group.cause
        cached = CachedDiagnosis(
            kind="cause" if recipe else "dead end",
            engine=self.name,
            versions=self.versions,
            witness=to_call(case.mode, case.input),
            source=case.source,
            recipe=recipe,
            earlier=None if group.earlier is None else tuple(to_call(*q) for q in group.earlier),
            cause=found.as_record() if found else None,
            clause=found.clause if found else "",
            inexact=recipe in map(repr, self.causes.inexact),
        )
        return cached, case.actual

    def has_refuted(self, cached: CachedDiagnosis) -> bool:
        return cached.recipe in map(repr, self.causes.refuted)

    def recall(
        self, cached_diagnoses: Iterable[Reproduced], refuted: Iterable[CachedDiagnosis] = ()
    ) -> None:
        """Take as found, with no experiment, each diagnosis that accounts for something."""
        self.causes.refuted.update(literal_eval(cached.recipe) for cached in refuted)
        for cached, actual in sorted(cached_diagnoses, key=lambda pair: pair[0].kind != "cause"):
            case = Case(*from_call(cached.witness), actual, cached.source)
            if explains(self.causes.predictor, case):
                continue
            if cached.kind == "cause":
                recipe = literal_eval(cached.recipe)
                self.adopt_diagnosis(recipe, case)
                if cached.inexact:
                    self.causes.inexact.add(recipe)
            elif cached.kind == "dead end":
                self.adopt_undiagnosed_group(_undiagnosed_group(cached, case))


def _undiagnosed_group(cached: CachedDiagnosis, case: Case) -> FailureGroup:
    group = FailureGroup(case)
    if known := cached.cause:
        group.cause = replace(known, clause=cached.clause, instances=results.instances(known))
    if cached.earlier is not None:
        group.earlier = [from_call(call) for call in cached.earlier]
    return group
