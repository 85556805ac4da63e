"""The rules of `tokspec lint`. The ids are stable; docs/lint-rules.md describes each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tokspec.diffing.describing import and_more
from tokspec.oracles.engine import Answer
from tokspec.oracles.operations import ENCODE, Input, Mode
from tokspec.spec.causes import Cause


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
_ALL = (
    Cause(
        "file-encoding",
        "load",
        "A file is not plain UTF-8",
        fix="Save it as UTF-8, without a BOM.",
        clause="LOAD-1",
    ),
    Cause("pre-missing", "split", "tokenizer.ggml.pre is missing", fix=_REPAIR, clause="GGUF-3"),
    Cause(
        "pre-unknown",
        "split",
        "tokenizer.ggml.pre is not a known name",
        fix="Check its spelling. If it is newer than tokspec, only as new a "
        "llama.cpp loads the file.",
        clause="GGUF-3",
    ),
    Cause(
        "pre-wrong",
        "split",
        "tokenizer.ggml.pre does not fit this vocabulary",
        fix=_REPAIR,
        clause="GGUF-3",
    ),
    Cause(
        "merges-none",
        "model",
        "There are no merges",
        fix="Convert the model again.",
        clause="BPE-2",
    ),
    Cause(
        "merges-absent-token",
        "model",
        "A merge names a token that is not in the vocabulary",
        fix="Take the vocabulary and the merges from the same release.",
        clause="GGUF-5",
    ),
    Cause(
        "merges-incomplete",
        "model",
        "Some tokens are made by no merge",
        fix="Run `tokspec diff` with the source.",
        clause="BPE-2",
    ),
    Cause(
        "duplicate-token",
        "load",
        "A token or an id is listed twice",
        fix="Give each token one id of its own.",
        clause="LOAD-1",
    ),
    Cause(
        "byte-token-missing",
        "model",
        "Some bytes have no token",
        fix="Add the byte tokens, or keep such text out.",
        clause="BPE-5",
    ),
    Cause(
        "byte-token-type",
        "decode",
        "A byte token is not typed BYTE",
        fix="Set its tokenizer.ggml.token_type to BYTE (6).",
        clause="GGUF-2",
    ),
    Cause(
        "decoder-mismatch",
        "decode",
        "The decoder does not read the vocabulary's notation",
        fix="Use the decoder that undoes the pre-tokenizer: ByteLevel for a byte-level vocabulary.",
        clause="DEC-1",
    ),
    Cause(
        "scores-constant",
        "model",
        "All tokens have the same score",
        fix="Convert it again, with the scores.",
        clause="BPE-8",
    ),
    Cause(
        "marker-not-atomic",
        "added",
        "A marker of the chat template is not kept whole",
        fix="Make it an added token that is not normalized: in a GGUF, CONTROL or USER_DEFINED.",
        clause="ADD-1",
    ),
    Cause(
        "bos-twice",
        "template",
        "BOS is added twice",
        fix="Add it in one place, or encode rendered chats without add_special.",
        clause="TPL-1",
    ),
    Cause(
        "chat-template-unusable",
        "chat",
        "The chat template does not parse, or does not end",
        fix="Take the template from the original model; `tokspec repair --chat-template` can.",
        clause="CHAT-11",
    ),
    Cause(
        "chat-template-renders-nothing",
        "chat",
        "The chat template renders no ordinary chat",
        fix="Take the template from the original model; `tokspec repair --chat-template` can.",
        clause="CHAT-7",
    ),
    Cause(
        "turn-end-not-a-stop-token",
        "chat",
        "A turn ends in a token that is not a stop token",
        fix="Declare that token as a stop token.",
        clause="CHAT-12",
    ),
    Cause(
        "special-id-out-of-range",
        "template",
        "A special id names no token",
        fix="Set it to the id of the token meant.",
        clause="GGUF-6",
    ),
    Cause(
        "added-id-ignored",
        "added",
        "An added token does not get the id that it declares",
        fix="List added tokens in the order of their ids, and fill any gap or put them in "
        "model.vocab.",
        clause="JSON-2",
    ),
    Cause(
        "added-no-round-trip",
        "decode",
        "An added token does not come back as it went in",
        fix="Spell it so that the normalizer and the decoder leave it alone.",
        clause="PROP-1",
    ),
    Cause(
        "truncation-on",
        "template",
        "Truncation is switched on",
        fix='Set "truncation" to null.',
        clause="LOAD-2",
    ),
    Cause(
        "padding-on",
        "template",
        "Padding is switched on",
        fix='Set "padding" to null.',
        clause="LOAD-2",
    ),
    Cause(
        "control-reachable",
        "added",
        "Plain text can produce a control id",
        fix="Take the token out of the model's reach, or check the ids of untrusted text.",
        clause="PROP-3",
    ),
    Cause(
        "config-conflict",
        "load",
        "tokenizer.json and tokenizer_config.json disagree",
        fix="Make them agree: transformers follows the config, and most other "
        "programs never read it.",
        clause="JSON-2",
    ),
)
RULES = {rule.id: rule for rule in _ALL}
