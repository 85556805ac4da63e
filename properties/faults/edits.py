"""Edits that faults make to a definition: to its model, its scores or its steps."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from tokspec.impl.definition import Definition
from tokspec.impl.errors import EncodeError
from tokspec.impl.fast import tables
from tokspec.impl.models.base import Located, Model
from tokspec.impl.models.merging import Merge
from tokspec.impl.stages.steps import Rewrite

Rescore = Callable[[str, float], float | None]


@dataclass(frozen=True)
class WrappedModel(Model):
    """A model whose pieces go through `run` on their way to `inner`."""

    kind = "altered"
    clause = "IN-2"
    inner: Model
    run: Callable[[Model, str, Merge], list[int]] = field(repr=False)

    def encode(self, piece: str, merge: Merge) -> list[int]:
        return self.run(self.inner, piece, merge)

    def locate(self, piece: str, merge: Merge, *, exact: bool) -> list[Located]:
        """Only the real model knows its tokens' sizes, so it places those that are its own."""
        with suppress(EncodeError):
            found = self.inner.locate(piece, merge, exact=exact)
            if [token.id for token in found] == self.encode(piece, merge):
                return found
        return super().locate(piece, merge, exact=exact)


def around_model(
    definition: Definition, run: Callable[[Model, str, Merge], list[int]]
) -> Definition:
    model = definition.model
    return replace(definition, model=WrappedModel(model.ids, model, run, unk=model.unk))


def core(model: Model) -> Model:
    """Return the real model inside any number of `WrappedModel`."""
    return core(model.inner) if isinstance(model, WrappedModel) else model


def with_model(
    definition: Definition, kind: type[Model] | None = None, **fields: Any
) -> Definition:
    """Change fields of the real model, or its class to a subclass, if it has those fields."""

    def change(model: Model) -> Model:
        if isinstance(model, WrappedModel):
            return replace(model, inner=change(model.inner))
        if not all(hasattr(model, name) for name in fields):
            return model
        changed = replace(model, **fields)
        if kind and issubclass(kind, type(model)):
            object.__setattr__(changed, "__class__", kind)
        # These take too long to work out for each guess, and no fault adds a token.
        tables.forgo(changed)
        if hasattr(model, "prefixes"):
            vars(changed)["prefixes"] = model.prefixes
        return changed

    return replace(definition, model=change(definition.model))


@dataclass(frozen=True, eq=False)
class _Rescored(Mapping[str, float]):
    """A view of a table, since a copy for each guess would take most of a diagnosis."""

    scores: Mapping[str, float]
    rescore: Rescore

    def __getitem__(self, token: str) -> float:
        if (score := self.get(token)) is None:
            raise KeyError(token)
        return score

    def get(self, token: str, default: float | None = None) -> float | None:  # type: ignore[override]
        score = self.scores.get(token)
        new = None if score is None else self.rescore(token, score)
        return default if new is None else new

    def __contains__(self, token: object) -> bool:
        return isinstance(token, str) and self.get(token) is not None

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, self.scores)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def rescored(definition: Definition, rescore: Rescore) -> Definition:
    """Change the scores of a model that has them; None takes a token out of its reach."""
    scores = getattr(core(definition.model), "scores", None)
    return (
        with_model(definition, scores=_Rescored(scores, rescore))
        if scores is not None
        else definition
    )


@dataclass(frozen=True)
class Custom(Rewrite):
    """Any function of text, as a step."""

    clause = "IN-2"
    function: Callable[[str], str]

    def apply(self, text: str) -> str:
        return self.function(text)
