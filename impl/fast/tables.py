"""Tables that the fast path works out from a whole vocabulary, once for each model."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

from tokspec.impl.models.base import Model

_Table = TypeVar("_Table")
_Model = TypeVar("_Model", bound=Model)


def table(build: Callable[[_Model], _Table]) -> Callable[[_Model], _Table | None]:
    """Keep the result on the model, for all its encoders. A model that forgoes tables gets None."""

    @wraps(build)
    def kept(model: _Model) -> _Table | None:
        tables: dict[object, _Table] | None = vars(model).setdefault("_tables", {})
        if tables is not None and kept not in tables:
            tables[kept] = build(model)
        return None if tables is None else tables[kept]

    return kept


def forgo(model: Model) -> None:
    """Save a short-lived model the passes over its vocabulary. It encodes more slowly."""
    vars(model)["_tables"] = None


@table
def alphabet(model: Model) -> frozenset[str]:
    """Return the characters that some token holds."""
    return frozenset("".join(model.ids))
