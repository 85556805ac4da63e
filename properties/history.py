"""Find the earlier calls that a disagreement depends on."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from tokspec.impl.errors import EncodeError
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Engine
from tokspec.oracles.variation import Variation
from tokspec.properties.cases import Case, Question, ask_in_order, explains, plain, predict
from tokspec.properties.comparing import Asked
from tokspec.properties.faults.base import id_list
from tokspec.properties.sweeps.base import EVERY_MODE

MOST_RESTARTS = 30
_KEY_FIX = "Key the cache by the whole input and every option, and compare keys, not their hashes."
_ANSWER, _PIECE, _TEXT = CAUSES = [
    Variation(id, stage, "PROP-5", title, _KEY_FIX)  # type: ignore[arg-type]
    for id, stage, title in (
        ("stale-answer", "input", "The answer to an earlier call is given again"),
        ("stale-piece", "model", "The ids of an earlier, similar piece are given again"),
        ("stale-decoded-text", "decode", "The text of earlier ids is given again"),
    )
]


class Replayer:
    """Asks a fresh engine `case` after other calls."""

    def __init__(self, engine: Engine, twin: Tokenizer, case: Case) -> None:
        self.engine, self.twin, self.case = engine, twin, case
        self.restarts = 0

    def after(self, earlier: Sequence[Question], case: Case | None = None) -> Case | None:
        """Return the case if it still goes wrong."""
        case = case or self.case
        self.restarts += 1
        self.engine.restart()
        answers = ask_in_order(self.engine, [*earlier, (case.mode, case.input)])
        again = Case(case.mode, case.input, answers[-1], case.source)
        return None if explains(self.twin, again) else again

    def history(self, calls: Sequence[Asked]) -> tuple[list[Question], Case] | None:
        """Return few calls after which the case goes wrong, and how it then does."""
        for earlier in self._suspects(calls):
            if earlier and (again := self.after(earlier)):
                while len(earlier) > 1 and self.restarts < MOST_RESTARTS:
                    halves = earlier[len(earlier) // 2 :], earlier[: len(earlier) // 2]
                    found = next(((h, c) for h in halves if (c := self.after(h))), None)
                    if found is None:
                        break
                    earlier, again = found
                return earlier, again
        return None

    def _suspects(self, calls: Sequence[Asked]) -> Iterator[list[Question]]:
        mode, input = self.case.mode, self.case.input
        with suppress(EncodeError):
            if mode.op == "encode":
                yield [(mode, self.twin.decode(id_list(self.case.actual)))]
        others = [m for m in EVERY_MODE if m.op == mode.op and m.needs <= self.engine.info.can]
        yield from ([(other, input)] for other in others)
        flat = [(m, one) for m, inputs in calls for one in inputs]
        places = [at for at, question in enumerate(flat) if question == (mode, input)]
        yield from (flat[:at] for at in dict.fromkeys(places[:1] + places[-1:]))

    def cause(self, earlier: list[Question], case: Case) -> Variation | None:
        """Name a stale cache, if the wrong answer is exactly the right one to an earlier call."""
        if len(earlier) != 1 or predict(self.twin, *earlier[0]) != plain(case.mode, case.actual):
            return None
        mode, input = earlier[0]
        detail = "for other options" if input == case.input else "for a similar input"
        if not isinstance(input, str) or not isinstance(case.input, str):
            return replace(_TEXT, detail=detail)
        inside = Case(case.mode, f"2\n{case.input}\n22", [])
        if input != case.input and self.after([(mode, f"1\n{input}\n1")], inside):
            return _PIECE
        return replace(_ANSWER, detail=detail)
