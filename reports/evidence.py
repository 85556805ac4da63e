"""A finding as labelled lines of inert text: the bug report that every view is built around."""

import json
from dataclasses import dataclass
from typing import Any

from tokspec.reports import alignment, encodings, visible, wording
from tokspec.reports.records import Call, Finding, Outcome, Result, Token
from tokspec.reports.visible import inert, quote
from tokspec.spec.plurals import counted

_TOKENS_SHOWN = 12
_TOKENS_OF_CONTEXT = 4
_CHARACTERS_OF_CONTEXT = 60
_PROMPT_AFTER = 120
_IDS_SHOWN = 40
_BYTES_SHOWN = 16
_CALLS_SHOWN = 8
_STDERR_LINES = 12
_LINE_CHARACTERS = 2000
_LABEL_COLUMNS = 40
_TRIGGER_CALLS = 4
_PLACES = {
    "model file": "the model file that the server was given",
    "server flag": "a flag of the server",
    "server code": "the server's code",
}


@dataclass(frozen=True)
class Line:
    """`marked` is the part of `text` to stress. Only `prose` may be wrapped."""

    label: str
    text: str
    marked: tuple[int, int] | None = None
    prose: bool = False


def lines(finding: Finding) -> list[Line]:
    return [*question(finding), *answers(finding), *_explanation(finding)]


def label_width(rows: list[Line]) -> int:
    return min(_LABEL_COLUMNS, max((len(row.label) for row in rows), default=0))


def plain_report(result: Result, finding: Finding) -> str:
    """Return a finding as plain text that stands on its own."""
    rows = lines(finding)
    width = label_width(rows)
    body = [f"  {row.label:<{width}}  {row.text}" for row in rows]
    return "\n".join([wording.headline(result, finding), *body])


def message(text: str) -> str:
    """Return an engine's words as one inert line of bounded length."""
    rest = len(text) - _LINE_CHARACTERS
    return inert(text[:_LINE_CHARACTERS]) + (f" ...{rest:,} more characters" if rest > 0 else "")


def stderr_tail(outcome: Outcome) -> list[str]:
    tail = outcome.stderr.replace("\r\n", "\n").strip("\n").split("\n")[-_STDERR_LINES:]
    return [message(line) for line in tail] if outcome.stderr.strip() else []


def code_text(code: str) -> str:
    """Return a reproducer's lines, each inert."""
    return "\n".join(map(inert, code.strip("\n").split("\n")))


def token_text(token: Token) -> str:
    """Return the bytes of a token, quoted, or its spelling if it stands for none."""
    if token.hex:
        return visible.quote_bytes(bytes.fromhex(token.hex))
    return "(no such token)" if token.spelling is None else quote(token.spelling, limit=64)


def id_list(ids: tuple[int, ...]) -> str:
    rest = [f"...{len(ids) - _IDS_SHOWN:,} more"] if len(ids) > _IDS_SHOWN else []
    return "[" + ", ".join([*map(str, ids[:_IDS_SHOWN]), *rest]) + "]"


def call_text(call: Call, subject: str | None = None) -> str:
    """Return a request as it would be written in Python, with `subject` in its input's place."""
    if (value := call.input if call.chat is None else call.chat) is not None:
        subject = subject or _json(value)
    subject = subject or (quote(call.text or "") if call.ids is None else id_list(call.ids))
    options = [f"{name}={value}" for name, value in call.options.items()]
    return inert(f"{call.op}({', '.join([subject, *options])})")


def _json(value: object) -> str:
    """Return JSON on one line, with the characters that cannot be seen as JSON's own escapes."""
    text = json.dumps(value, ensure_ascii=False)[: _LINE_CHARACTERS + 1]
    shown = "".join(
        c if c.isascii() or visible.glyph(c) == c else json.dumps(c)[1:-1] for c in text
    )
    return inert(shown) + " ..." * (len(text) > _LINE_CHARACTERS)


def chat_lines(chat: dict[str, Any]) -> list[Line]:
    """Return a line for each message and each tool, and for each setting that is not the usual."""
    rows = []
    for label in ("messages", "tools"):
        items = chat.get(label)
        if isinstance(items, list) and items:
            shown = [*map(_json, items[:_CALLS_SHOWN]), *_more(len(items) - _CALLS_SHOWN)]
            rows += [Line("" if at else label, text) for at, text in enumerate(shown)]
        elif items is not None:
            rows.append(Line(label, _json(items)))
    if chat.get("variables"):
        rows.append(Line("variables", _json(chat["variables"])))
    if not chat.get("add_generation_prompt", True):
        rows.append(Line("", "with add_generation_prompt false"))
    return rows


def earlier_calls(finding: Finding) -> list[str]:
    hidden = len(finding.earlier_calls) - _CALLS_SHOWN
    shown = [call_text(call) for call in finding.earlier_calls[-_CALLS_SHOWN:]]
    return [f"...{counted(hidden, 'earlier call')}", *shown] if hidden > 0 else shown


def first_difference(finding: Finding) -> str:
    """Return where the answers part, counting from 0, or nothing if they cannot be compared."""
    expected, actual = finding.expected, finding.actual
    if expected and (found_in := encodings.first_difference(expected, actual)):
        return f"token {expected.skipped_tokens + found_in.at:,}, in {found_in.name}"
    if expected and (at := alignment.first_token_difference(expected, actual)) is not None:
        if expected.skipped_tokens:
            return f"token {expected.skipped_tokens + at:,}"
        offset = sum(len(bytes.fromhex(token.hex)) for token in (expected.tokens or ())[:at])
        return f"token {at:,}, byte {offset:,}"
    if (at := alignment.first_text_difference(expected, actual)) is None:
        return ""
    found = [(alignment.text_of(side) or "")[at : at + 1] for side in (expected, actual)]
    names = [_named(char) if char else "the end" for char in found]
    return f"character {at:,}, {names[0]} against {names[1]}"


def text_start(focus: int) -> int:
    """Return where to start showing a text whose first difference is at `focus`."""
    return focus - _CHARACTERS_OF_CONTEXT if focus > 2 * _CHARACTERS_OF_CONTEXT else 0


def chunk_list(chunks: tuple[str, ...], focus: int) -> str:
    """Return the chunks of a stream around the character at `focus`."""
    at = reached = 0
    while at < len(chunks) - 1 and (reached := reached + len(chunks[at])) <= focus:
        at += 1
    start = max(0, at - _TOKENS_OF_CONTEXT) if len(chunks) > _TOKENS_SHOWN else 0
    shown = [quote(chunk, limit=64) for chunk in chunks[start : start + _TOKENS_SHOWN]]
    after = len(chunks) - start - len(shown)
    return " | ".join([*_more(start), *shown, *_more(after)]) or "(no chunks)"


def observed(finding: Finding) -> str:
    by = finding.confirmed_by
    return inert(f"{finding.summary} {by} gives the expected answer." if by else finding.summary)


def cause_text(finding: Finding) -> str:
    if cause := finding.cause:
        return inert(f"{cause.title} [{cause.id}, stage {cause.stage}]")
    if finding.stage:
        return inert(f"not identified; the evidence points to the {finding.stage} stage")
    return "not identified" if finding.severity == "fault" and finding.engine else ""


def seen(finding: Finding) -> str:
    """Return how often a finding showed, what found it and how it stands in a campaign."""
    verb = "failed" if finding.severity == "fault" else "affected"
    count = f"{counted(finding.count, 'input')} {verb}"
    source = f" ({wording.source_label(finding.found_by)})" if finding.found_by else ""
    how_often = count + source if source or finding.count > 1 else ""
    return inert(", ".join(filter(None, [how_often, finding.status])))


def question(finding: Finding) -> list[Line]:
    call, text = finding.call, finding.text
    rows = [Line("" if at else "after", each) for at, each in enumerate(earlier_calls(finding))]
    if call and call.chat is not None:
        return [*rows, *chat_lines(call.chat)]
    if call and (call.ids is not None or call.input is not None):
        return [*rows, Line("input", call_text(call))]
    if text is not None:
        data = text.encode("utf-8", "surrogatepass")
        short = 0 < len(data) <= _BYTES_SHOWN
        size = f"bytes {data.hex(' ')}" if short else counted(len(data), "byte")
        rows.append(Line("input", f"{quote(text)}  ({size})"))
        rows += [Line("", _named(char)) for char in visible.notable_characters(text, 4)]
    if call and call.options:
        rows.append(Line("call", call_text(call, "input")))
    return rows


def answers(finding: Finding) -> list[Line]:
    sides = [side for side in (finding.expected, finding.actual) if side]
    token_at = alignment.first_token_difference(finding.expected, finding.actual)
    text_at = alignment.first_text_difference(finding.expected, finding.actual) or 0
    is_chat = bool(finding.call and finding.call.chat is not None)
    if found_in := encodings.first_difference(finding.expected, finding.actual):
        token_at = found_in.at
    rows = []
    for side in sides:
        texts = _prompt(side, text_at) if is_chat else _texts(side, text_at)
        parts = _tokens(side, token_at, sides) + texts
        parts += _lists(side, token_at, finding.text or "")
        if side.count is not None:
            parts.append(Line("", counted(side.count, "token")))
        if side.failure is not None:
            parts.append(Line("", message(side.failure), prose=True))
        for at, part in enumerate(parts):
            rows.append(Line("" if at else inert(side.who), part.text, part.marked, part.prose))
        rows += [Line("" if at else "stderr", line) for at, line in enumerate(stderr_tail(side))]
    if where := first_difference(finding):
        rows.append(Line("", f"first difference: {where}"))
    return rows


def _tokens(outcome: Outcome, focus: int | None, sides: list[Outcome]) -> list[Line]:
    if outcome.tokens is None:
        return []
    shown = alignment.window(outcome, focus or 0, before=_TOKENS_OF_CONTEXT, width=_TOKENS_SHOWN)
    items = _more(shown.before) + [_token(token, sides) for token in shown.tokens]
    marked = None
    if focus is not None and focus < len(outcome.tokens):
        at = focus + outcome.skipped_tokens - shown.before + (shown.before > 0)
        start = sum(len(item) + len(" | ") for item in items[:at])
        marked = (start, start + len(items[at]))
    return [Line("", " | ".join(items + _more(shown.after)) or "(no tokens)", marked)]


def _lists(outcome: Outcome, focus: int | None, text: str) -> list[Line]:
    """Return a line for the spans, the type ids and the mask of the tokens that are shown."""
    shown = alignment.window(outcome, focus or 0, before=_TOKENS_OF_CONTEXT, width=_TOKENS_SHOWN)
    start, rows = shown.before - outcome.skipped_tokens, []
    for name, values in encodings.lists(outcome).items():
        items = [encodings.item_text(one, text) for one in values[start : start + _TOKENS_SHOWN]]
        gap, label, marked = " | " if name == "offsets" else " ", f"{name}: ", None
        if focus is not None and 0 <= focus - start < len(items):
            begins = len(label) + sum(len(item + gap) for item in items[: focus - start])
            marked = (begins, begins + len(items[focus - start]))
        rows.append(Line("", label + (gap.join(items) or "(none)"), marked))
    return rows


def _token(token: Token, sides: list[Outcome]) -> str:
    """Add the spelling where bytes alone would make two tokens look the same."""
    ambiguous = token.hex and any(
        other.hex == token.hex and other.spelling != token.spelling and other.id != token.id
        for side in sides
        for other in side.tokens or ()
    )
    spelled = f" as {quote(token.spelling, limit=64)}" if ambiguous and token.spelling else ""
    return f"{token.id} {token_text(token)}{spelled}"


def _texts(outcome: Outcome, focus: int) -> list[Line]:
    if outcome.chunks is not None:
        return [Line("", chunk_list(outcome.chunks, focus))]
    if outcome.text is None:
        return []
    start = text_start(focus)
    skipped = f"...{start:,} characters... + " if start else ""
    return [Line("", skipped + quote(outcome.text[start:]))]


def prompt_parts(text: str, focus: int) -> tuple[str, str]:
    """Return what a prompt has before and from `focus`. Two that part there line up at it."""
    start, end = text_start(focus), focus + _PROMPT_AFTER
    before = f"...{start:,} characters... + " * bool(
        start
    ) + f"{quote(text[start:focus])} + " * bool(focus)
    return before, quote(text[focus:end]) + f" + ...{len(text) - end:,} more" * (len(text) > end)


def _prompt(outcome: Outcome, focus: int) -> list[Line]:
    if outcome.text is None:
        return []
    before, rest = prompt_parts(outcome.text, focus)
    return [Line("", before + rest, (len(before), len(before + rest)) if focus else None)]


def trigger_rows(finding: Finding) -> list[tuple[str, str]]:
    """Return the trigger's sentence, then its calls, each with a label."""
    if (trigger := finding.trigger) is None:
        return []

    rows = [("trigger", inert(trigger.description))]
    for label, calls in (("fails on", trigger.examples), ("passes on", trigger.near_misses)):
        shown = [_beside(one, finding.call) for one in calls[:_TRIGGER_CALLS]]
        if any(one.text is None and one.ids is None for one in calls):  # each needs a line
            rows += [("" if at else label, text) for at, text in enumerate(shown[:2])]
        elif shown:
            rows.append((label, "  ".join(shown)))
    return rows


def _beside(call: Call, own: Call | None) -> str:
    """Return a call's input alone, or the whole call if its options are not the finding's."""
    if (value := call.input if call.chat is None else call.chat) is not None:
        usual: dict[str, object] = {"tools": None, "add_generation_prompt": True, "variables": {}}
        if call.chat is not None:
            value = {key: one for key, one in value.items() if usual.get(key, ...) != one}
        shown = _json(value)
    else:
        shown = quote(call.text or "", limit=40) if call.ids is None else id_list(call.ids)
    is_alike = own and (own.op, own.options) == (call.op, call.options)
    return shown if is_alike else call_text(call, shown)


def impact(finding: Finding) -> str:
    if (found := finding.impact) is None:
        return ""
    how_many = {0: "none", found.of: "all"}.get(found.failing, f"{found.failing:,}")
    return inert(f"shows on {how_many} of {found.of:,} {found.source}")


def place_of_fix(finding: Finding) -> str:
    return _PLACES.get(finding.fix_in or "", "")


def _explanation(finding: Finding) -> list[Line]:
    cause = finding.cause
    in_headline = not finding.engine and not cause
    prose = [
        ("observed", "" if in_headline else observed(finding)),
        ("cause", cause_text(finding)),
        ("", inert(cause.detail) if cause else ""),
        *trigger_rows(finding),
        ("fix", inert(cause.fix) if cause else ""),
        ("fix lies in", place_of_fix(finding)),
        ("excuse", inert(finding.excuse)),
        ("impact", impact(finding)),
        ("seen", seen(finding)),
    ]
    rows = [Line(label, text, prose=True) for label, text in prose if text]
    return rows + [Line("replay", inert(finding.replay))] * bool(finding.replay)


def _more(number: int) -> list[str]:
    return [f"...{number:,} more"] if number > 0 else []


def _named(char: str) -> str:
    return f"{visible.code_point(char)} {visible.name(char)}"
