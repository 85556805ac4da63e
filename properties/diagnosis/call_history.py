"""Find the earlier calls that a disagreement depends on."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from random import Random
from typing import Any

from tokspec.impl.errors import EncodeError
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Engine, Failure
from tokspec.oracles.operations import Input, Mode
from tokspec.properties.cases import (
    NOT_ASKED,
    Case,
    Question,
    ask_in_order,
    comparable_form,
    explains,
    predict,
)
from tokspec.properties.compare import Asked
from tokspec.properties.diagnosis import chat_history
from tokspec.properties.diagnosis.shrinking import Effort, shrink
from tokspec.properties.faults.registry import id_list
from tokspec.properties.inputs.sweeps.base import EVERY_MODE
from tokspec.spec.causes import Cause, in_stage

MOST_RESTARTS = 30
_ORDERS = 6
_KEY_FIX = "Key the cache by the whole input and every option, and compare keys, not their hashes."
_RESET_FIX = "Empty every buffer at the start of a call, and go by lengths, not by terminators."
_ANSWER, _PIECE, _TEXT, _PREFIX, _LEFT_TEXT, _LEFT_IDS = CAUSES = [
    Cause(id, stage, title, fix=fix, clause="PROP-5")
    for id, stage, title, fix in (
        ("stale-answer", "input", "The answer to an earlier call is given again", _KEY_FIX),
        ("stale-piece", "model", "The ids of an earlier, similar piece are given again", _KEY_FIX),
        ("stale-decoded-text", "decode", "The text of earlier ids is given again", _KEY_FIX),
        (
            "prefix-ids-reused",
            "input",
            "The ids of an earlier text are kept when it grows",
            "Reuse ids only up to a place where the text is cut whatever follows: an added token.",
        ),
        ("leftover-text", "input", "A part of the last call is left in this one", _RESET_FIX),
        ("leftover-ids", "decode", "A part of the last call is decoded with this one", _RESET_FIX),
    )
]
_LONGEST_LEFTOVER = 4


def repeatable(engine: Engine, cases: Sequence[Case]) -> list[Case]:
    """Return the cases that get the same wrong answer after a restart, in several orders."""
    left = [case for case in cases if not case.stopped_engine]
    for round in range(_ORDERS):
        if left:
            left = sorted(Random(round).sample(left, len(left)), key=lambda case: repr(case.mode))
            engine.restart()
            answers = ask_in_order(engine, [(case.mode, case.input) for case in left])
            left = [
                case
                for case, again in zip(left, answers, strict=True)
                if replace(case, actual=again).failure == case.failure
                and comparable_form(case.mode, again) == comparable_form(case.mode, case.actual)
            ]
    costly = (case for case in cases if case.stopped_engine)
    return left + [one for one in costly if isinstance(one.actual, Failure) and one.actual.alone]


class HistorySearch:
    """Asks a fresh engine `case` after other calls."""

    def __init__(self, engine: Engine, predictor: Tokenizer, case: Case) -> None:
        self.engine, self.predictor, self.case = engine, predictor, case
        self.restarts = 0

    def after(self, earlier: Sequence[Question], case: Case | None = None) -> Case | None:
        """Return the case if it still goes wrong."""
        case = case or self.case
        self.restarts += 1
        self.engine.restart()
        answers = ask_in_order(self.engine, [*earlier, (case.mode, case.input)])
        again = Case(case.mode, case.input, answers[-1], case.source)
        return None if again.failure in NOT_ASKED or explains(self.predictor, again) else again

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
                alike = len(earlier) == 1 and earlier[0][0].operation.stages
                return self._shrunk(earlier[0], again) if alike else (earlier, again)
        return None

    def _shrunk(self, earlier: Question, case: Case) -> tuple[list[Question], Case]:
        """Take the same places out of both inputs, which keeps what they have in common."""

        def kept(places: tuple[int, ...]) -> tuple[Question, Question]:
            return (earlier[0], _at(earlier[1], places)), (case.mode, _at(case.input, places))

        def fails(candidates: list[tuple[int, ...]]) -> list[bool]:
            pairs = [kept(places) for places in candidates]
            answers = ask_in_order(self.engine, [question for pair in pairs for question in pair])
            cases = (
                Case(*pair[1], given) for pair, given in zip(pairs, answers[1::2], strict=True)
            )
            return [
                one.failure == case.failure and not explains(self.predictor, one) for one in cases
            ]

        if case.mode.takes_chat and earlier[0].takes_chat and not case.failure:
            return self._shrunk_chats(earlier, case)
        if earlier[0].gives_encoding:
            return [earlier], case
        # Half a character has no one right stream.
        if case.failure or case.mode.op not in ("encode", "decode") or earlier[0].takes_chat:
            return [earlier], case
        places = tuple(range(max(len(earlier[1]), case.size)))
        first, second = kept(shrink(places, fails, Effort(200_000)))
        return self._if_it_holds(first, second[1], earlier, case)

    def _shrunk_chats(self, earlier: Question, case: Case) -> tuple[list[Question], Case]:
        def fails(pair: chat_history.Pair) -> bool:
            _, given = ask_in_order(self.engine, [(earlier[0], pair[0]), (case.mode, pair[1])])
            again = Case(case.mode, pair[1], given)
            return not again.failure and not explains(self.predictor, again)

        self.engine.restart()
        first, second = chat_history.shrunk((earlier[1], case.input), fails)
        return self._if_it_holds((earlier[0], first), second, earlier, case)

    def _if_it_holds(
        self, first: Question, input: Input, earlier: Question, case: Case
    ) -> tuple[list[Question], Case]:
        """Without restarts a candidate may fail through the ones before it, so check the last."""
        small = replace(case, input=input)
        changed = (first, small) != (earlier, case)
        again = changed and not self.after([], small) and self.after([first], small)
        return ([first], again) if again else ([earlier], case)

    def _suspects(self, calls: Sequence[Asked]) -> Iterator[list[Question]]:
        mode, input = self.case.mode, self.case.input
        with suppress(EncodeError):
            if mode.op == "encode":
                yield [(mode, self.predictor.decode(id_list(self.case.actual)))]
        others = [m for m in EVERY_MODE if m.op == mode.op and self.engine.info.offers(m)]
        yield from ([(other, input)] for other in others)
        flat = [(m, one) for m, inputs in calls for one in inputs]
        places = [at for at, question in enumerate(flat) if question == (mode, input)]
        yield from (flat[at - 1 : at] for at in places[:1])
        yield from (flat[:at] for at in dict.fromkeys(places[:1] + places[-1:]))

    def cause(self, earlier: list[Question], case: Case) -> Cause | None:
        """Name what is kept from one earlier call, if that gives exactly the wrong answer."""
        on_chats = [mode.takes_chat for mode, _ in (*earlier, (case.mode, ""))]
        if any(on_chats):
            is_pair = on_chats == [True, True] and not case.failure
            return chat_history.cause(self.predictor, earlier[0][1], case) if is_pair else None
        if any(mode.gives_encoding for mode, _ in (*earlier, (case.mode, ""))):
            return None
        if len(earlier) == 1 and not case.failure and case.mode.operation.stages:
            if found := self._left_over(*earlier[0], case) or self._stale(*earlier[0], case):
                return found
        if earlier and all(mode.takes_ids for mode, _ in (*earlier, (case.mode, ""))):
            return in_stage("decode", "PROP-5", "only decoding took part")
        return None

    def _left_over(self, mode: Mode, old: Any, case: Case) -> Cause | None:
        new: Any = case.input
        if mode.op != case.mode.op:
            return None
        seen, before = comparable_form(case.mode, case.actual), predict(self.predictor, mode, old)
        if mode.takes_text and old and new.startswith(old) and new != old:
            if (
                id_list(before) + id_list(predict(self.predictor, case.mode, new[len(old) :]))
                == seen
            ):
                return _PREFIX
        # A cache gives the same wrong answer, but not for an input unlike the earlier one.
        other = "So" if mode.takes_text else tuple(self.predictor.encode("So"))
        fitting = self._leftovers(mode, old, case)
        if fitting and (again := self.after([(mode, old)], replace(case, input=other))):
            if fitting & self._leftovers(mode, old, again):
                return _LEFT_TEXT if mode.takes_text else _LEFT_IDS
        return None

    def _leftovers(self, mode: Mode, old: Input, case: Case) -> set[int]:
        """Return the ways of mixing two calls' inputs, or their answers, that give the answer."""
        found = [predict(self.predictor, case.mode, one) for one in _mixtures(old, case.input)]
        answers = predict(self.predictor, mode, old), predict(self.predictor, case.mode, case.input)
        found += [] if Failure in map(type, answers) else _mixtures(*answers)
        return {
            way
            for way, answer in enumerate(found)
            if answer == comparable_form(case.mode, case.actual)
        }

    def _stale(self, mode: Mode, input: Input, case: Case) -> Cause | None:
        if predict(self.predictor, mode, input) != comparable_form(case.mode, case.actual):
            return None
        # Baselines hold these names, so they are never reworded.
        name = "for other options" if input == case.input else "for a similar input"
        if mode.takes_ids or case.mode.takes_ids:
            return replace(_TEXT, detail=name, instances=(name,))
        inside = Case(case.mode, f"2\n{case.input}\n22", [])
        if input != case.input and self.after([(mode, f"1\n{input}\n1")], inside):
            return _PIECE
        return replace(_ANSWER, detail=name, instances=(name,))


def _at(input: Input, places: Sequence[int]) -> Input:
    if isinstance(input, str):
        return "".join(input[at] for at in places if at < len(input))
    return tuple(input[at] for at in places if at < len(input))


def _mixtures(old: Any, new: Any) -> list[Any]:
    """Return what a buffer that was not emptied would hold: `new` after `old`, or over it."""
    tails = (old[-size:] for size in (*range(1, _LONGEST_LEFTOVER + 1), len(old)))
    return [*(tail + new for tail in tails), new + old[len(new) :]]
