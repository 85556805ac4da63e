"""The geometry of a campaign's line charts. The page draws it as SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from tokspec.reports.records import Night

WIDTH, HEIGHT = 440, 220
LEFT, RIGHT, TOP, BOTTOM = 44, 412, 12, 192
_GRID_STEPS = 4
_DATES_SHOWN = 5
_MARKED_NIGHTS = 40


@dataclass(frozen=True)
class Series:
    """One line of a chart."""

    name: str
    latest: str
    points: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Plot:
    """One chart, with a point for each night."""

    title: str
    series: tuple[Series, ...]
    levels: tuple[tuple[float, str], ...]
    """The height and label of each grid line."""
    dates: tuple[tuple[float, str], ...]
    marked: bool
    """Whether there is room for a marker on every night."""


def plots(nights: Sequence[Night]) -> list[Plot]:
    """Return the charts of faults and of coverage, as far as the nights have figures."""
    if not nights:
        return []
    faults = {
        "open": dict(enumerate(night.open_faults for night in nights)),
        "new or back again": dict(enumerate(night.new_faults for night in nights)),
        "newly fixed": dict(enumerate(night.fixed for night in nights)),
    }
    coverage: dict[str, dict[int, float]] = {}
    for at, night in enumerate(nights):
        for name, share in night.coverage.items():
            if share.total > 0:
                coverage.setdefault(name, {})[at] = share.reached * 1000 // share.total / 10
    ceiling = _ceiling(max(max(values.values()) for values in faults.values()))
    found = [_plot("Faults", nights, faults, ceiling, "")]
    return [*found, _plot("Coverage", nights, coverage, 100, "%")] if coverage else found


def _ceiling(highest: float) -> int:
    """Return a top for the axis that puts every grid line on a round whole number."""
    tops = (_GRID_STEPS * step * 10**power for power in count() for step in (1, 2, 5))
    return int(next(top for top in tops if top >= highest))


def _plot(
    title: str,
    nights: Sequence[Night],
    values: Mapping[str, Mapping[int, float]],
    ceiling: int,
    unit: str,
) -> Plot:
    last = len(nights) - 1

    def across(at: int) -> float:
        return round(LEFT + 12 + (RIGHT - LEFT - 12) * (at / last if last else 0.5), 1)

    def up(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / ceiling, 1)

    series = tuple(
        Series(
            name,
            f"{by_night[max(by_night)]:,g}{unit}",
            tuple((across(at), up(value)) for at, value in by_night.items()),
        )
        for name, by_night in values.items()
    )
    levels = [ceiling * step // _GRID_STEPS for step in range(_GRID_STEPS + 1)]
    # Runs of one day are told apart by the hour.
    one_day = last > 0 and len({night.started[:10] for night in nights}) == 1
    stamp = slice(11, 16) if one_day else slice(5, 10)
    dated = range(last, -1, -(last // _DATES_SHOWN + 1))
    return Plot(
        title,
        series,
        tuple((up(level), f"{level:,}{unit}") for level in levels),
        tuple((across(at), nights[at].started[stamp]) for at in dated),
        marked=len(nights) <= _MARKED_NIGHTS,
    )
