"""The causes named so far for one engine, and the tokenizers that predict it from them."""

from functools import cached_property

from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles import deviations
from tokspec.oracles.engine import EngineInfo
from tokspec.oracles.variation import Variation, twin
from tokspec.properties.diagnosis import Recipe
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.traits import Traits


class NamedCauses:
    """Twins are costly, so each is built when first needed: never, for an engine that agrees."""

    def __init__(self, traits: Traits, info: EngineInfo) -> None:
        self._traits, self._info = traits, info
        self.diagnosed: dict[Recipe, Variation] = {}
        self.refuted: set[Recipe] = set()
        self.inexact: set[Recipe] = set()
        self._alone: dict[Variation, Tokenizer] = {}

    @cached_property
    def _listed(self) -> list[Variation]:
        return deviations.known(self._info, self._traits.definition)

    @property
    def all(self) -> list[Variation]:
        """The diagnosed causes and the engine's listed deviations, in the order they apply."""
        early = [one for one in self.diagnosed.values() if CATALOGUE[one.id].first]
        late = [one for one in self.diagnosed.values() if not CATALOGUE[one.id].first]
        return [*early, *self._listed, *late]

    @cached_property
    def twin(self) -> Tokenizer:
        """The reference with every cause applied."""
        causes = self.all
        return twin(self._traits.definition, causes) if causes else self._traits.reference

    def with_only(self, cause: Variation) -> Tokenizer:
        if len(self.all) > 1 and cause not in self._alone:
            self._alone[cause] = twin(self._traits.definition, [cause])
        return self._alone.get(cause, self.twin)

    def add(self, recipe: Recipe) -> Variation:
        cause = self.diagnosed[recipe] = CATALOGUE[recipe[0]].variation(recipe[1])
        self._forget_twins()
        return cause

    def remove(self, recipe: Recipe) -> None:
        self.diagnosed.pop(recipe, None)
        self._forget_twins()

    def _forget_twins(self) -> None:
        vars(self).pop("twin", None)
        self._alone.clear()
