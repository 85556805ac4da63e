"""A figure and its target."""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Row:
    """One measured value, with the bounds that it should keep."""

    what: str
    value: float
    least: float = -inf
    most: float = inf
    goal: float | None = None
    """A value to aim for, below `most`."""
    beside: str = ""
    form: str = "{:.2f}x"

    @property
    def is_met(self):
        return self.least <= self.value <= self.most

    def __str__(self):
        target = f"{self.least:g} or more" if self.least > -inf else ""
        target = f"{self.most:g} or less" if self.most < inf else target
        verdict = target and ("met" if self.is_met else "SHORT")
        if self.goal is not None:
            target += f", goal {self.goal:g}"
            verdict += ", goal too" * (self.value <= self.goal)
        return " | ".join([self.what, self.form.format(self.value), target, verdict, self.beside])
