"""The names by which baselines know the instances of a fault.

They are part of the baseline's format, and so are never reworded, whatever becomes of a fault's
`detail`. A fault that has a `detail` and is not listed here is named by its parameters alone.
"""

import re
from collections.abc import Callable
from typing import Any

from tokspec.impl.unicode.charset import CharSet

_CLASSES = {
    "ж": "a lowercase letter",
    "Ж": "an uppercase letter",
    "א": "a letter without case",
    "٣": "a digit",
    "§": "punctuation",
    "€": "a symbol",
    "\u0301": "a combining mark",
    "\u2003": "whitespace",
    "\u0378": "an unassigned character",
    " ": "a space",
    "\n": "a line break",
    "'": "an apostrophe",
}


def _set(name: str) -> str:
    if not re.fullmatch("[0-9A-F -]*", name):
        return name
    spans = [re.sub("([0-9A-F]+)", r"U+\1", span) for span in name.split()]
    more = f" and more ({len(CharSet.parse(name)):,} in all)"
    return ", ".join(spans[:8]) + more * (len(spans) > 8)


def _tokens(which: str) -> str:
    groups = ("every added token", "control tokens", "user-defined tokens")
    return which if which in groups else repr(which)


def _moves(*moves: tuple[str, str, float]) -> str:
    ends = {1e9: "last", -1e9: "first"}
    return "; ".join(
        f"{a!r} + {b!r} comes {ends.get(r, f'near rank {r:.0f}')}" for a, b, r in moves
    )


_NAMES: dict[str, str | Callable[..., str]] = {
    "template-skipped-for-some-texts": "not {0}",
    "ids-truncated": "at {0:,}",
    "ids-padded": "with id {0}, {2} the text, to {3}{1}",
    "text-trimmed": "{1}, at {0}",
    "newlines-translated": "{0} becomes {1!r}",
    "wrong-input-encoding": "as {0}",
    "surrogate-pairs-broken": "it becomes {0!r}",
    "input-truncated": "after {0:,} {1}",
    "added-token-not-matched": "{0!r}",
    "control-token-leaks": "{0!r}",
    "overlap-resolved-wrongly": "{0} wins",
    "added-missed-by-context": "{0}",
    "charsmap-skipped": "{0} is ignored",
    "wrong-normal-form": "{0}",
    "wrong-marks-stripped": "it strips {0}",
    "prefix-space-added": "after each added token too; {0}",
    "prefix-space-not-doubled": "as by Metaspace with the scheme {0}",
    "prefix-space-after-added": "as with the scheme {0}",
    "wrong-split-behavior": "{1} is used for {0}",
    "wrong-digit-groups": "as by \\p{{N}}{0}",
    "digits-step-too-narrow": "it cuts at {0}",
    "split-pattern-miscopied": "{2}",
    "merging-stops-early": "after {0:,}",
    "merges-lost-by-their-text": "those that {0} {1!r}",
    "merges-truncated": "from rank {0:.0f} on",
    "ids-offset": "by {0:+}",
    "added-ids-renumbered": "off by {0:+}",
    "ids-shifted": "from id {0} on, by {1:+}",
    "ids-overflow": "they are kept in {0} bits",
    "token-missing": "id {0}",
    "wordpiece-limit-unit": "but in {0}",
    "scores-rounded": "they are {0}",
    "token-score-lost": "id {0}",
    "long-tokens-out-of-reach": "those of more than {0} {1}",
    "token-dropped": "id {0}",
    "long-pieces-cut": "every {0:,} {1}",
    "split-run-limited": "{1} is repeated at most {0:,} times",
    "text-replaced": "{0!r} becomes {1!r}",
    "long-tokens-lost": "those of more than {0} bytes",
    "decoded-text-replaced": "{0!r} becomes {1!r}",
    "token-decoded-wrongly": "id {0} becomes {1!r}",
    "ill-formed-not-replaced": "they {0}",
    "wrong-output-encoding": "but as {0}",
    "options-confused": "they are matched {0}",
    **{
        f"{flag}-{how}": _tokens
        for flag in ("lstrip", "rstrip", "single-word", "normalized")
        for how in ("ignored", "imposed")
    },
    "special-flag-lost": _tokens,
    "special-flag-imposed": _tokens,
    "wrong-template": lambda start, end: f"it adds {list(start)} before and {list(end)} after",
    "tokens-always-added": lambda start, end: f"{list(start)} before and {list(end)} after",
    "input-chunked": lambda most, unit, at: f"of up to {most:,} {unit}" + (at and f", cut {at}"),
    "only-first-added-matched": lambda most, each: f"{most} {'of each' if each else 'in all'}",
    "normalizer-skipped": lambda *steps: " and ".join(steps).replace(
        "NormalForm", "the Unicode normal form"
    ),
    "characters-not-normalized": lambda name, step: f"{step} leaves {_set(name)}",
    "split-step-skipped": lambda *steps: "without step " + ", ".join(str(n + 1) for n in steps),
    "merges-ordered-by-id": lambda listed: (
        "and any two parts that spell a token join" * (not listed)
    ),
    "merge-missing": lambda a, b, any_split: repr(a + b) if any_split else f"{a!r} + {b!r}",
    "merge-out-of-order": _moves,
    "ids-permuted": lambda pairs: f"{len(pairs)} of those from {pairs[0][0]} to {pairs[-1][0]}",
    "token-has-wrong-id": lambda a, b, swap: f"{a} is {'swapped with' if swap else 'given as'} {b}",
    "no-byte-table": lambda _, id: "" if id is None else f"what is not found becomes id {id}",
    "byte-table-entry-wrong": lambda byte, new, *_: (
        f"0x{byte:02X} " + ("is lost" if new is None else f"becomes 0x{new:02X}")
    ),
    "no-byte-fallback": lambda as_unk, _: "it becomes unk" if as_unk else "it is dropped",
    "wordpiece-limit": lambda limit: f"it is {limit}" if limit else "there is none",
    "characters-in-wrong-class": lambda name, like: f"{_set(name)}: cut like {_CLASSES[like]}",
    "extra-cut": lambda *sides: (
        "between " + " and ".join("anything" if one == "0-10FFFF" else _set(one) for one in sides)
    ),
    "characters-deleted": _set,
    "characters-replaced": lambda name, new: f"{_set(name)} becomes {new!r}",
    "decoded-text-trimmed": lambda side, what: (
        f"{what}, at {side}" if side else "one leading space"
    ),
    "skip-special-ignored": lambda skips: (
        f"control tokens are {'always' if skips else 'never'} dropped"
    ),
    "user-defined-skipped": lambda always: "always" if always else "when skip_special is on",
}


def of(fault: str, params: tuple[Any, ...]) -> tuple[str, ...]:
    form = _NAMES.get(fault, ", ".join(["{}"] * len(params)))
    name = form.format(*params) if isinstance(form, str) else form(*params)
    return tuple(filter(None, name.split("; ")))
