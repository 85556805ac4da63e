"""What the inputs that were compared made the reference do."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

from tokspec.impl import reference
from tokspec.impl.errors import EncodeError
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.stages.splitters import Split
from tokspec.impl.unicode.charset import ASCII
from tokspec.oracles.engine import Answer
from tokspec.oracles.operations import Input, Mode
from tokspec.properties.inputs.chats import branch_tracing
from tokspec.properties.inputs.chats.template_facts import facts_of
from tokspec.properties.model_context import ModelContext
from tokspec.properties.tracing import trace

_TRACED_PER_BATCH = 40
_ASCII = "".join(ASCII)
_FLAG_CLAUSES = {
    "lstrip": "ADD-4",
    "rstrip": "ADD-4",
    "single_word": "ADD-5",
    "normalized": "ADD-6",
}


def _token_clauses(token: AddedToken) -> set[str]:
    flagged = {clause for flag, clause in _FLAG_CLAUSES.items() if getattr(token, flag)}
    return {"ADD-1", "ADD-2", *flagged} if token.matched else {"ADD-7"}


def _model_clauses(context: ModelContext) -> set[str]:
    model = context.definition.model
    found = {model.clause: True, "BPE-5": context.byte_fallback}
    found |= {"BPE-3": getattr(model, "ignore_merges", False)}
    found |= {"WORD-2": getattr(model, "max_characters", None) is not None}
    return {clause for clause, applies in found.items() if applies}


def bearing_on(context: ModelContext) -> set[str]:
    """Return the clauses on encoding and decoding that this tokenizer makes use of."""
    definition = context.definition
    steps = (*definition.normalizers, *definition.splitters)
    found = {"IN-2", "DEC-1", "DEC-11", *_model_clauses(context)}
    found |= {step.clause for step in steps} | {step.clause for step in definition.decoders}
    found |= {"SPLIT-1", "PAT-1"} if any(isinstance(step, Split) for step in steps) else set()
    found |= {"ADD-3"} if definition.special_ids else set()
    found |= {"TPL-1"} if definition.template.apply([]) else set()
    found |= {"DEC-4"} if context.byte_level or context.byte_fallback else set()
    return found.union(*map(_token_clauses, context.typical_added))


def clauses_of(context: ModelContext, mode: Mode, input: Input) -> set[str]:
    """Return the clauses whose stage had something to do on this input."""
    found: set[str] = set()
    if not mode.takes_text and not mode.takes_ids:
        return found
    before: tuple[str, ...] = (input,) if mode.takes_text else ()
    steps = trace(context.definition, mode, input)
    for step in steps:
        found |= {step.clause} if step.parts != before and step.stage != "added" else set()
        before = step.parts
    found |= {"SPLIT-1", "PAT-1"} if "SPLIT-2" in found else set()
    if mode.takes_ids:
        found |= {"DEC-11"} & {mode.operation.clause}
        whole = context.bytes_of_ids(input)
        return found | ({"DEC-4"} if whole != whole.decode(errors="ignore").encode() else set())
    present = [token for token in context.typical_added if token.content in input]
    found |= {"ADD-3"} if not mode.parses_special and any(t.special for t in present) else set()
    with suppress(EncodeError):
        model = context.definition.model
        fragments = reference.fragments(context.definition, input, parse_special=True)
        pieces = [one.text for one in fragments if not isinstance(one, AddedToken)]
        limit = getattr(model, "max_characters", None) or len(input) * 20
        happened = {
            model.clause: bool(pieces),
            "BPE-3": any(piece in model.ids for piece in pieces),
            "BPE-5": not {*context.byte_ids.values()}.isdisjoint(context.ids(input)),
            "WORD-2": any(len(piece) > limit for piece in pieces),
        }
        found |= {clause for clause in _model_clauses(context) if happened[clause]}
    return found.union({"IN-2"}, *map(_token_clauses, present))


def _characters(text: str) -> set[str]:
    """Return `set(text)`, without a step for each character of the ASCII that most of it is."""
    others = text.encode().translate(None, _ASCII.encode()).decode()
    return {*filter(text.__contains__, _ASCII), *others}


@dataclass
class Exercised:
    """The clauses, tokens and characters that the compared inputs exercised."""

    clauses: set[str] = field(default_factory=set)
    ids: set[int] = field(default_factory=set)
    merged_ids: set[int] = field(default_factory=set)
    """Tokens that came out of the merge loop, each of which proves its last merge."""
    characters: set[str] = field(default_factory=set)
    branches: set[int] = field(default_factory=set)
    """Of the chat template."""
    traced_chats: set[int] = field(default_factory=set)
    """Hashes, so that a chat is traced in only one of its modes."""

    def observe(
        self,
        context: ModelContext,
        mode: Mode,
        inputs: Sequence[Input],
        answers: Sequence[Answer],
        *,
        merged: bool,
        missing: set[str],
    ) -> None:
        """Take in inputs with the reference's answers, and trace some for `missing` clauses."""
        if mode.op == "encode":
            ids: set[int] = set(chain.from_iterable(answers))
            self.ids |= ids
            self.merged_ids |= ids if merged or not context.looks_up_pieces else set()
        if mode.op in ("encode", "count"):
            self.characters |= _characters("".join(inputs))
        if mode.takes_chat:
            for chat in (one for one in inputs if hash(one) not in self.traced_chats):
                self.traced_chats.add(hash(chat))
                self.branches |= branch_tracing.trace(facts_of(context), chat).branches
            return
        for input in inputs[:: len(inputs) // _TRACED_PER_BATCH + 1]:
            if missing and mode.operation.size(input) <= 150:
                found = clauses_of(context, mode, input) & missing
                self.clauses |= found
                missing -= found

    def merge(self, other: "Exercised") -> None:
        self.clauses |= other.clauses
        self.ids |= other.ids
        self.merged_ids |= other.merged_ids
        self.characters |= other.characters
        self.branches |= other.branches
