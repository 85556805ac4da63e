"""Tables that the fast path works out from a whole vocabulary, once for each model."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

from tokspec.impl.models.base import Model

_Table = TypeVar("_Table")
_Model = TypeVar("_Model", bound=Model)


def table(build: Callable[[_Model], _Table]) -> Callable[[_Model], _Table | None]:
    """Keep the result on the model, for all its encoders. It is None if the model forgoes it."""

    @wraps(build)
    def kept(model: _Model) -> _Table | None:
        tables: dict[object, _Table] = vars(model).setdefault("_tables", {})
        if kept not in tables and "_forgoes_tables" not in vars(model):
            tables[kept] = build(model)
        return tables.get(kept)

    return kept


def forgo(model: Model) -> None:
    """Save a short-lived model any more passes over its vocabulary. It encodes more slowly."""
    vars(model)["_forgoes_tables"] = True


@table
def alphabet(model: Model) -> frozenset[str]:
    """Return the characters that some token holds."""
    return frozenset("".join(model.ids))
