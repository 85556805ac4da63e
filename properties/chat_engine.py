"""Ask an engine only the chats that have a prompt, and keep its clock out of its answers."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from difflib import SequenceMatcher
from typing import Any

from tokspec.impl.chat.record import Chat
from tokspec.impl.errors import EncodeError
from tokspec.oracles.engine import Answer, Engine, Failure
from tokspec.oracles.operations import COUNT_CHAT, ENCODE, RENDER, Input, Mode
from tokspec.oracles.operations.chats import NOW, Render
from tokspec.properties.cases import first_difference
from tokspec.properties.inputs.chats.template_facts import facts_of
from tokspec.properties.model_context import ModelContext
from tokspec.properties.unstated_inputs import only_what_is_stated
from tokspec.properties.unstated_tokens import without_guesses
from tokspec.spec import implements

_REJECTED = Failure("unsupported", "the chat template rejects them", excluded=True)
_DIRECTIVE = re.compile(r"%-?([a-zA-Z])")
_FIELDS = {"year": "YyF", "month": "mbBF", "day": "deF", "hour": "HIT", "minute": "MT"}
_FIELDS |= {"second": "ST", "microsecond": "f"}
_SPELLED_OUT = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%e": "%d", "%-": "%"}


def clock_formats(context: ModelContext) -> list[str]:
    """Return the formats in which the templates may write the time: none if they never do."""
    facts = facts_of(context)
    if not any("strftime_now" in source for source in facts.sources.values()):
        return []
    return [one for one in facts.strings if _DIRECTIVE.search(one) and len(one) < 200] or ["%F"]


def as_judged(context: ModelContext, engine: Engine) -> Engine:
    """Return the engine with all that must come between it and a comparison."""
    return without_guesses(context, only_what_is_stated(context, ChatEngine(context, engine)))


class ChatEngine:
    """An engine whose answers to chats are those that it would give at the reference's time."""

    def __init__(self, context: ModelContext, engine: Engine) -> None:
        self.info, self.restart, self.close = engine.info, engine.restart, engine.close
        self._context, self._engine = context, engine

    def ask(self, mode: Mode, inputs: Sequence[Input]) -> list[Answer]:
        if not mode.takes_chat:
            return self._engine.ask(mode, inputs)
        accepted = [self._context.prompt(chat) is not None for chat in inputs]
        asked = [chat for chat, is_accepted in zip(inputs, accepted, strict=True) if is_accepted]
        answers = self._engine.ask(mode, asked) if asked else []
        if formats := clock_formats(self._context):
            pairs = zip(asked, answers, strict=True)
            answers = [self._at_fixed_time(mode, *pair, formats) for pair in pairs]
        given = iter(answers)
        return [next(given) if is_accepted else _REJECTED for is_accepted in accepted]

    def _reference(self, mode: Mode, chat: Chat, now: datetime) -> Any:
        assert isinstance(mode.operation, Render)
        with suppress(EncodeError):
            return mode.operation.answer_at(self._context.reference, chat, now)
        return None

    @implements("CHAT-9")
    def _at_fixed_time(self, mode: Mode, chat: Chat, given: Answer, formats: list[str]) -> Answer:
        wanted = self._reference(mode, chat, NOW)
        if isinstance(given, Failure) or wanted is None or given == wanted:
            return given
        if mode == COUNT_CHAT:
            return self._count_at_fixed_time(chat, given, wanted)
        text = given if mode == RENDER else self._context.text_of_ids(given)
        prompt, today = self._reference(RENDER, chat, NOW), datetime.now().replace(microsecond=0)
        # A template may fall back on a date of its own, where an engine lacks `strftime_now`.
        known = "\n".join([prompt, chat.text, *facts_of(self._context).strings])
        shown = _time_shown(text, known, formats)
        for now in dict.fromkeys([*filter(None, [shown]), *_days_around(today)]):
            if self._reference(mode, chat, now) == given:
                return wanted
        # It is wrong in some other way too, which must look the same on any day.
        now = shown or today
        if mode != RENDER and self.info.offers(ENCODE):
            texts = [self._reference(RENDER, chat, now) or prompt, prompt]
            then, fixed = self._engine.ask(ENCODE, texts)
            if then == given:
                return fixed
        if mode == RENDER:
            for format in (one for one in formats if len(_DIRECTIVE.findall(one)) > 1):
                given = given.replace(now.strftime(format), NOW.strftime(format))
        return _patched(given, self._reference(mode, chat, now) or wanted, wanted)

    def _count_at_fixed_time(self, chat: Chat, given: int, wanted: int) -> int:
        """A count does not show the engine's date, so it is taken to be about ours."""
        days = _days_around(datetime.now())
        counts = [self._reference(COUNT_CHAT, chat, now) or wanted for now in days]
        return wanted if given in counts else given + wanted - counts[0]


def _days_around(now: datetime) -> list[datetime]:
    return [now + timedelta(days) for days in (0, -1, 1)]


def _time_shown(text: str, known: str, formats: list[str]) -> datetime | None:
    """Read the engine's clock off its prompt. A date that `known` holds is not from the clock."""
    fields: dict[str, int] = {}
    for format in formats:
        for time in _times(text, known, format):
            used = {*_DIRECTIVE.findall(format)}
            read = {name: getattr(time, name) for name, by in _FIELDS.items() if used & {*by}}
            fields = read | fields
            break
    with suppress(ValueError):
        return datetime.now().replace(**{"microsecond": 0} | fields) if fields else None  # type: ignore[arg-type]
    return None


def _times(text: str, known: str, format: str) -> Iterator[datetime]:
    for short, spelled in _SPELLED_OUT.items():
        format = format.replace(short, spelled)
    pieces = _DIRECTIVE.split(format)
    if len(pieces) > 3:  # a single number could be anything
        pieces[::2] = map(re.escape, pieces[::2])
        pieces[1::2] = [
            "[A-Z][A-Za-z]{1,8}" if one in "aAbBp" else "[0-9]{4}" if one == "Y" else " ?[0-9]{1,6}"
            for one in pieces[1::2]
        ]
        for found in re.findall("".join(pieces), text):
            with suppress(ValueError, re.error):
                yield from [datetime.strptime(found.strip(), format)] * (found.strip() not in known)


def _patched(given: Any, old: Any, new: Any) -> Any:
    """Make in `given` the changes that turn `old` into `new`. All are texts, or all are ids."""
    is_text = isinstance(given, str)
    given, old, new = (
        re.findall(r"\w+|.", one, re.S) if is_text else one for one in (given, old, new)
    )
    start = max(first_difference(old, new) - 2, 0)
    tail = max(first_difference(old[start:][::-1], new[start:][::-1]) - 2, 0)
    old, new = old[start : len(old) - tail], new[start : len(new) - tail]
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(2):
        (_, a, _, c, _), (_, _, b, _, d) = group[0], group[-1]
        places = (at for at in range(len(given)) if given[at : at + b - a] == old[a:b])
        if (at := next(places, None)) is not None:
            given = [*given[:at], *new[c:d], *given[at + b - a :]]
    return "".join(given) if is_text else given
