"""What a scoreboard holds, as plain data."""

from dataclasses import dataclass
from typing import Literal

FORMAT = 1

Area = Literal["text", "chats", "offsets", "pairs"]
State = Literal["passed", "faults", "unsupported", "incomplete", "could not install"]
AREA_TITLES: dict[Area, str] = {
    "text": "Encoding and decoding",
    "chats": "Chats",
    "offsets": "Offsets",
    "pairs": "Pairs, truncation and padding",
}


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One engine on one model, in one area."""

    model: str
    area: Area
    state: State
    page: str
    """Its report, relative to the site."""
    reason: str = ""
    """Why there is no verdict, or why there may be more faults."""
    inputs: int = 0
    faults: tuple[str, ...] = ()
    """The title of each."""
    reproduced: int = 0
    """How many of them have a reproducer, which was seen to fail."""
    earlier_version: str = ""
    """The engine's version when this cell last had a verdict, which `new` and `fixed` go by."""
    new: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class EngineRow:
    """One engine at one version."""

    id: str
    """The name of its folder."""
    name: str
    version: str
    language: str
    homepage: str
    profile: str
    checked: str
    """The date of its run."""
    remark: str = ""
    cells: tuple[Cell, ...] = ()


@dataclass(frozen=True)
class ModelColumn:
    """One model, and the areas in which it is used."""

    name: str
    areas: tuple[Area, ...]


@dataclass(frozen=True, kw_only=True)
class Scoreboard:
    """Engines by models."""

    format: int
    tokspec: str
    authorities: tuple[str, ...]
    """The packages that confirmed the faults."""
    models: tuple[ModelColumn, ...]
    engines: tuple[EngineRow, ...]
