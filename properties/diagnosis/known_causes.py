"""The causes named so far for one engine, and the tokenizers that predict it from them."""

from functools import cached_property

from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles import deviations
from tokspec.oracles.engine import EngineInfo
from tokspec.oracles.variation import Variation, apply_variations
from tokspec.properties.diagnosis.experiments import FaultInstance
from tokspec.properties.faults import CATALOGUE, Fault
from tokspec.properties.model_context import ModelContext


class KnownCauses:
    """An engine's diagnosed and listed causes. Predictors are costly, so are built on first use."""

    def __init__(self, context: ModelContext, info: EngineInfo) -> None:
        self._context, self._info = context, info
        self.diagnosed: dict[FaultInstance, Variation] = {}
        self.refuted: set[FaultInstance] = set()
        self.inexact: set[FaultInstance] = set()
        self.rivals: dict[str, list[Fault]] = {}
        """By a diagnosed fault's id: the others that no experiment could tell from it."""
        self._alone: dict[Variation, Tokenizer] = {}

    @cached_property
    def _listed(self) -> list[Variation]:
        return deviations.known(self._info, self._context.definition)

    @property
    def all(self) -> list[Variation]:
        """The diagnosed causes and the engine's listed deviations, in the order they apply."""
        early = [one for one in self.diagnosed.values() if CATALOGUE[one.id].first]
        late = [one for one in self.diagnosed.values() if not CATALOGUE[one.id].first]
        return [*early, *self._listed, *late]

    @cached_property
    def predictor(self) -> Tokenizer:
        """The reference with every cause applied."""
        causes = self.all
        return (
            apply_variations(self._context.definition, causes)
            if causes
            else self._context.reference
        )

    def with_only(self, cause: Variation) -> Tokenizer:
        if len(self.all) > 1 and cause not in self._alone:
            self._alone[cause] = apply_variations(self._context.definition, [cause])
        return self._alone.get(cause, self.predictor)

    def add(self, instance: FaultInstance) -> Variation:
        cause = self.diagnosed[instance] = CATALOGUE[instance[0]].variation(instance[1])
        self._forget_predictors()
        return cause

    def remove(self, instance: FaultInstance) -> None:
        self.diagnosed.pop(instance, None)
        self._forget_predictors()

    def _forget_predictors(self) -> None:
        vars(self).pop("predictor", None)
        self._alone.clear()
