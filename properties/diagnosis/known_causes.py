"""The causes named so far for one engine, and the tokenizers that predict it from them."""

from collections.abc import Collection
from contextlib import suppress
from copy import copy
from functools import cached_property

from tokspec.impl.errors import ChatTemplateError
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles import deviations
from tokspec.oracles.engine import EngineInfo, Failure, Role
from tokspec.oracles.operations import Input, Mode
from tokspec.oracles.variation import Variation, apply_variations
from tokspec.properties.cases import Case, explains, is_wrong, predict
from tokspec.properties.diagnosis.engine_options import (
    FOLLOWS_THE_FILE,
    Option,
    choices,
    options_for,
)
from tokspec.properties.diagnosis.experiments import FaultInstance
from tokspec.properties.faults import CATALOGUE, Fault
from tokspec.properties.model_context import ModelContext


class KnownCauses:
    """An engine's diagnosed and listed causes. Predictors are costly, so are built on first use."""

    def __init__(self, context: ModelContext, info: EngineInfo) -> None:
        self._context, self._info, self.reference = context, info, context.reference
        self.diagnosed: dict[FaultInstance, Variation] = {}
        self.refuted: set[FaultInstance] = set()
        self.inexact: set[FaultInstance] = set()
        self.rivals: dict[str, list[Fault]] = {}
        """By a diagnosed fault's id: the others that no experiment could tell from it."""
        self._switched: list[Option] = []
        self._trials: dict[tuple[Variation, ...], Tokenizer] = {}
        self._alone: dict[Variation, Tokenizer] = {}

    @cached_property
    def _listed(self) -> list[Variation]:
        return [*self._deviations, *(one.variation for one in self.options if one.is_assumed)]

    @cached_property
    def _deviations(self) -> list[Variation]:
        return [] if self._info.server else deviations.known(self._info, self._context.definition)

    @cached_property
    def options(self) -> list[Option]:
        return options_for(self._info, self._context.definition)

    def switch_options(self, case: Case) -> bool:
        """Switch the fewest of the engine's options that give exactly this answer, if any do."""
        free = [one for one in self.options if one not in self._switched]
        before, stages = self._listed, case.mode.operation.stages
        for options in choices(free, stages):
            on = {*before} ^ {one.variation for one in options}
            switched_on = (one.variation for one in self.options if one.variation in on)
            self._listed = [*self._deviations, *switched_on]
            predictor = self.with_just(tuple(self.all))
            with suppress(ChatTemplateError):  # the server's own may not parse
                if explains(predictor, case):
                    self._switched += options
                    self._forget_predictors()
                    return True
            self._listed = before
        return False

    @property
    def all(self) -> list[Variation]:
        """The diagnosed causes and the engine's listed deviations, in the order they apply."""
        early = [one for one in self.diagnosed.values() if CATALOGUE[one.id].first]
        late = [one for one in self.diagnosed.values() if not CATALOGUE[one.id].first]
        return [*early, *self._listed, *late]

    @property
    def tried(self) -> set[FaultInstance]:
        return self.refuted | self.diagnosed.keys()

    @cached_property
    def predictor(self) -> Tokenizer:
        """The reference with every cause applied."""
        causes = self.all
        return (
            apply_variations(self._context.definition, causes)
            if causes
            else self._context.reference
        )

    def with_just(self, causes: tuple[Variation, ...]) -> Tokenizer:
        if causes not in self._trials:
            self._trials[causes] = apply_variations(self._context.definition, causes)
        return self._trials[causes]

    def with_only(self, cause: Variation) -> Tokenizer:
        if len(self.all) > 1 and cause not in self._alone:
            causes = dict.fromkeys([*(one for one in self.all if one.replaces), cause])
            self._alone[cause] = apply_variations(self._context.definition, causes)
        return self._alone.get(cause, self.predictor)

    def shows(self, cause: Variation, mode: Mode, input: Input) -> bool:
        """Say whether this cause, by itself, changes the answer to an input."""
        return bool(
            predict(self.with_only(cause), mode, input) != predict(self.without(cause), mode, input)
        )

    def without(self, cause: Variation) -> Tokenizer:
        """Return what `with_only` applies the cause to."""
        bases = (self.with_only(one) for one in self._listed if one.replaces and one != cause)
        return next(bases, self.reference)

    def is_wrong(self, case: Case) -> bool:
        """Say whether the answer is wrong in a way that no known cause explains."""
        if not is_wrong(self.reference, case):
            return False
        if case.mode.op == "stream":
            # Half a character, cut off by shrinking, has no one right stream.
            text = str(predict(self.reference, case.mode, case.input))
            if self._context.bytes_of_ids(case.input).count(b"\xef\xbf\xbd") < text.count("\ufffd"):
                return False
        return not explains(self.predictor, case) and not self.of_failure(case)

    def of_failure(self, case: Case) -> Variation | None:
        """Return the listed cause of an answer that cannot be predicted, such as a crash."""
        if case.mode.takes_ids:
            for one in self._switched:  # which has no text for an id that only the folder adds
                if one.variation.id == FOLLOWS_THE_FILE:
                    if isinstance(predict(self.predictor, case.mode, case.input), Failure):
                        return one.variation
        if not isinstance(case.actual, Failure):
            return None
        details = (self._context.definition, case.mode, case.input, case.actual)
        return deviations.known_failure(self._info, *details)

    def excuse(self, cause: Variation, engine: str, role: Role) -> str:
        """Return why a cause is a note, or nothing if it is a fault."""
        if cause.clause == "UNI-2" and self._context.definition.source.unicode_version:
            return "Only subjects are held to the pinned Unicode version." * (role == "oracle")
        if cause.allowed:
            return f"{cause.clause} allows this answer too."
        option = next((one for one in self.options if one.variation == cause), None)
        if option or self._info.server:
            return option.excuse if option else ""
        listed = cause not in self.diagnosed.values()
        ours = role == "oracle" or self._info.reads == "derived"
        return deviations.excuse(cause.id, engine, self._info) if listed and ours else ""

    def add(self, instance: FaultInstance) -> Variation:
        cause = self.diagnosed[instance] = CATALOGUE[instance[0]].variation(instance[1])
        self._forget_predictors()
        return cause

    def remove(self, instance: FaultInstance) -> None:
        self.diagnosed.pop(instance, None)
        self._forget_predictors()

    def leaving_out(self, ids: Collection[str]) -> "KnownCauses":
        """Return a copy in which these faults have not been diagnosed."""
        if not ids:
            return self
        other = copy(self)
        other.diagnosed = {key: one for key, one in self.diagnosed.items() if one.id not in ids}
        other._alone, other._trials = {}, {}
        other._forget_predictors()
        return other

    def _forget_predictors(self) -> None:
        vars(self).pop("predictor", None)
        self._alone.clear()
        self._trials.clear()
