"""What an engine does to an input on which it fails, read from its answer."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from tokspec.impl.errors import EncodeError, brief
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Failure
from tokspec.oracles.operations.encodings import Encoding
from tokspec.properties.cases import Case, comparable_form, differing_parts, predict
from tokspec.properties.model_context import ModelContext
from tokspec.properties.triggers.id_symbols import Ids
from tokspec.spec.plurals import counted

_FAILURES = {"error": "gives an error", "crash": "crashes", "malformed": "gives a malformed reply"}
_ENDS, _JOINS = (
    "ends a token where the reference does not",
    "joins pieces that the reference splits",
)
_DIVIDES = "divides the same text into other tokens"
_FIELDS = {
    "ids": "other ids",
    "offsets": "other spans",
    "type_ids": "other type ids",
    "attention_mask": "another attention mask",
}
_LONGEST_SHOWN = 24


class Effect(NamedTuple):
    """One effect, in words that fit this input alone and in words that fit more."""

    exact: str
    general: str
    wider: str = ""
    """What it shares with other ways of dividing the right text wrongly, or of moving a span."""

    @property
    def kind(self) -> str:
        return self.wider or self.general


def effect_of(context: ModelContext, predictor: Tokenizer, case: Case, matched: str = "") -> Effect:
    """`matched` is the text that a condition matched, which the words may call "it"."""
    if isinstance(case.actual, Failure):
        return Effect(*[_FAILURES.get(case.actual.kind, "gives no answer")] * 2)
    expected = predict(predictor, case.mode, case.input)
    actual = comparable_form(case.mode, case.actual)
    if isinstance(expected, str):
        return _on_text(expected, actual, matched)
    if isinstance(expected, int):
        way = "many" if actual > expected else "few"
        return Effect(f"counts {abs(actual - expected)} too {way}", f"counts too {way}")
    if isinstance(expected, Failure):
        return Effect("", "")
    if case.mode.gives_encoding:
        return _on_encoding(expected, actual)
    if unknown := [id for id in actual if id not in context.definition.tokens]:
        return Effect(f"gives id {unknown[0]}, which no token has", "gives an id that no token has")
    if shift := _shift(expected, actual):
        way = "high" if shift > 0 else "low"
        return Effect(f"gives ids that are {abs(shift):,} too {way}", "changes the text")
    swapped = _swapped(expected, actual)
    if len(swapped) == 1 and context.added_ids.issuperset(pair := swapped.pop()):
        right_one, given_one = map(Ids(context).name, pair)
        return Effect(f"gives {given_one} for {right_one}", "gives one added token for another")
    if words := _on_added_tokens(context, expected, actual):
        return Effect(words, words)
    ours, theirs = ([context.bytes_of_ids([id]) for id in ids] for ids in (expected, actual))
    data = b"".join(ours)
    if data != b"".join(theirs):
        old, new = (b"".join(parts).decode(errors="replace") for parts in (ours, theirs))
        return _on_text(old, new, matched)
    right, given = ({*accumulate(map(len, parts))} for parts in (ours, theirs))
    if right == given:
        return Effect(*["gives other ids that spell the same text"] * 2)
    at = min(right ^ given)
    last, first = data[:at].decode(errors="ignore")[-1:], data[at:].decode(errors="ignore")[:1]
    if case.mode.takes_text and (joined := _edges(context, case.input, data) - given):
        at = min(joined)
        last, first = data[:at].decode(errors="ignore")[-1:], data[at:].decode(errors="ignore")[:1]
        exact = f"joins {brief(last)} and {brief(first)} across the edge of a piece"
        return Effect(exact, _JOINS, wider=_DIVIDES)
    if at in given:
        exact = f"ends a token after {brief(last)}, where the reference does not"
        return Effect(exact, _ENDS, wider=_DIVIDES)
    return Effect("", _DIVIDES)


def _on_encoding(expected: Encoding, actual: Encoding) -> Effect:
    if more := len(actual["ids"]) - len(expected["ids"]):
        way = "many" if more > 0 else "few"
        return Effect(f"gives {counted(abs(more), 'id')} too {way}", f"gives too {way} ids")
    field = next((name for name in expected if expected[name] != actual[name]), "ids")
    if field != "offsets" or len(actual[field]) != len(expected[field]):
        return Effect(*[f"gives {_FIELDS[field]}"] * 2)
    pairs = zip(expected[field], actual[field], strict=True)
    moves = {(given[0] - right[0], given[1] - right[1]) for right, given in pairs} - {(0, 0)}
    starts, ends = ({*some} for some in zip(*moves, strict=True))
    verb = "ends" if starts == {0} else "starts" if ends == {0} else "places"
    steps = (starts | ends) - {0}
    if min(steps) < 0 < max(steps):
        return Effect("", f"gives {_FIELDS[field]}")
    way = "late" if min(steps) > 0 else "early"
    by = counted(abs(min(steps)), "character")
    exact = f"{verb} a span {by} too {way}" if len(steps) == 1 else ""
    return Effect(exact, f"{verb} a span too {way}", wider=f"gives {_FIELDS[field]}")


def _on_added_tokens(context: ModelContext, expected: list[int], actual: list[int]) -> str:
    """Return words for an added token that became ordinary tokens, or was made of them."""
    added = context.added_ids - {context.definition.unk_id}
    ours, theirs = (sum(id in added for id in ids) for ids in (expected, actual))
    more_ordinary = (len(actual) - theirs) - (len(expected) - ours)
    if theirs < ours and more_ordinary > 0:
        return "encodes an added token as plain text"
    return "takes plain text for an added token" if theirs > ours and more_ordinary < 0 else ""


def _swapped(expected: list[int], actual: list[int]) -> set[tuple[int, int]]:
    """Return each right id with the wrong one in its place, if there are as many of both."""
    pairs = zip(expected, actual, strict=True) if len(expected) == len(actual) else ()
    return {(ours, theirs) for ours, theirs in pairs if ours != theirs}


def _shift(expected: list[int], actual: list[int]) -> int:
    """Return the number by which every wrong id is off, unless that may be chance."""
    shifts = [theirs - ours for ours, theirs in _swapped(expected, actual)]
    return shifts[0] if len({*shifts}) == 1 and (shifts[1:] or abs(shifts[0]) == 1) else 0


def _edges(context: ModelContext, text: str, data: bytes) -> set[int]:
    """Return where the reference's pieces end, if they spell all of `data`."""
    try:
        pieces = [context.unspell(piece) for piece in context.pieces(text)]
    except EncodeError:
        return set()
    return {*accumulate(map(len, pieces))} if b"".join(pieces) == data else set()


def _on_text(old: str, new: str, matched: str) -> Effect:
    lost, gained = differing_parts(old, new)
    shown, what = brief(gained, _LONGEST_SHOWN), brief(lost, _LONGEST_SHOWN)
    if not gained:
        is_matched = matched and len(lost) == len(matched) and sorted(lost) == sorted(matched)
        return Effect("drops it" if is_matched else f"drops {what}", "drops a part of the text")
    if not lost:
        return Effect(f"adds {shown}", "adds to the text")
    if _is_within(gained, lost):
        dropped = {*(Counter(lost) - Counter(gained))}
        exact = f"drops {brief(dropped.pop())}" if len(dropped) == 1 else ""
        return Effect(exact, "drops a part of the text")
    if _is_within(lost, gained):
        return Effect("", "adds to the text")
    place = "its place" if lost == matched else f"place of {what}"
    return Effect(f"has {shown} in {place}", "changes the text")


def _is_within(part: str, whole: str) -> bool:
    """Say whether deleting characters from one text can give the other."""
    rest = iter(whole)
    return all(character in rest for character in part)


def in_common(effects: Sequence[Effect], share: float) -> Effect:
    """Return the words that fit this share of the effects, which may be none."""

    def common(words: Iterable[str]) -> str:
        found, count = Counter(words).most_common(1)[0]
        return found if count >= share * len(effects) else ""

    general = common(one.general for one in effects) or common(one.kind for one in effects)
    wider = next((one.wider for one in effects if one.general == general), "")
    return Effect(common(one.exact for one in effects), general, wider)
