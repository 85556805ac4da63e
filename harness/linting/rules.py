"""The rules of `tokspec lint`. The ids are stable; docs/lint-rules.md describes each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from tokspec.diffing.describing import and_more
from tokspec.oracles.engine import ENCODE, Answer, Input, Mode


class Rule(NamedTuple):
    stage: str
    clause: str
    title: str
    fix: str


@dataclass(frozen=True)
class Problem:
    """What a rule found. With an `excuse` it is a note, and otherwise a fault."""

    rule: str
    detail: str
    input: Input | None = None
    mode: Mode = ENCODE
    expected: Answer | None = None
    """What the input should give, where that is known."""
    excuse: str = ""
    fix: str = ""
    """In place of the rule's own."""


def folded(problems: list[Problem]) -> Iterator[Problem]:
    """Yield the first of the faults and the first of the notes, each counting the rest."""
    for excused in (False, True):
        if alike := [problem for problem in problems if bool(problem.excuse) == excused]:
            yield replace(alike[0], detail=f"{alike[0].detail}{and_more(len(alike))}.")


_REPAIR = "Run `tokspec repair GGUF --from SRC -o OUT` with the original tokenizer."
RULES = {
    "file-encoding": Rule(
        "load", "LOAD-1", "A file is not plain UTF-8", "Save it as UTF-8, without a BOM."
    ),
    "pre-missing": Rule("split", "GGUF-3", "tokenizer.ggml.pre is missing", _REPAIR),
    "pre-unknown": Rule(
        "split",
        "GGUF-3",
        "tokenizer.ggml.pre is not a known name",
        "Check its spelling. If it is newer than tokspec, only as new a llama.cpp loads the file.",
    ),
    "pre-wrong": Rule(
        "split", "GGUF-3", "tokenizer.ggml.pre does not fit this vocabulary", _REPAIR
    ),
    "merges-none": Rule("model", "BPE-2", "There are no merges", "Convert the model again."),
    "merges-absent-token": Rule(
        "model",
        "GGUF-5",
        "A merge names a token that is not in the vocabulary",
        "Take the vocabulary and the merges from the same release.",
    ),
    "merges-incomplete": Rule(
        "model", "BPE-2", "Some tokens are made by no merge", "Run `tokspec diff` with the source."
    ),
    "duplicate-token": Rule(
        "load", "LOAD-1", "A token or an id is listed twice", "Give each token one id of its own."
    ),
    "byte-token-missing": Rule(
        "model", "BPE-5", "Some bytes have no token", "Add the byte tokens, or keep such text out."
    ),
    "byte-token-type": Rule(
        "decode",
        "GGUF-2",
        "A byte token is not typed BYTE",
        "Set its tokenizer.ggml.token_type to BYTE (6).",
    ),
    "scores-constant": Rule(
        "model", "BPE-8", "All tokens have the same score", "Convert it again, with the scores."
    ),
    "marker-not-atomic": Rule(
        "added",
        "ADD-1",
        "A marker of the chat template is not kept whole",
        "Make it an added token that is not normalized: in a GGUF, CONTROL or USER_DEFINED.",
    ),
    "bos-twice": Rule(
        "template",
        "TPL-1",
        "BOS is added twice",
        "Add it in one place, or encode rendered chats without add_special.",
    ),
    "special-id-out-of-range": Rule(
        "template", "GGUF-6", "A special id names no token", "Set it to the id of the token meant."
    ),
    "added-id-ignored": Rule(
        "added",
        "JSON-2",
        "An added token does not get the id that it declares",
        "List added tokens in the order of their ids, and fill any gap or put them in model.vocab.",
    ),
    "added-no-round-trip": Rule(
        "decode",
        "PROP-1",
        "An added token does not come back as it went in",
        "Spell it so that the normalizer and the decoder leave it alone.",
    ),
    "truncation-on": Rule(
        "template", "LOAD-2", "Truncation is switched on", 'Set "truncation" to null.'
    ),
    "padding-on": Rule("template", "LOAD-2", "Padding is switched on", 'Set "padding" to null.'),
    "control-reachable": Rule(
        "added",
        "PROP-3",
        "Plain text can produce a control id",
        "Take the token out of the model's reach, or check the ids of untrusted text.",
    ),
    "config-conflict": Rule(
        "load",
        "JSON-2",
        "tokenizer.json and tokenizer_config.json disagree",
        "Make them agree: transformers follows the config, and most other programs never read it.",
    ),
}
