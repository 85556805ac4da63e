"""Find the stage that a wrong answer comes from, when no catalogued fault fits it."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from tokspec.impl.errors import EncodeError
from tokspec.impl.stages.normalizers import Prepend
from tokspec.impl.tokenizer import Tokenizer
from tokspec.impl.unicode import forms, ucd
from tokspec.oracles.engine import Engine, Failure
from tokspec.oracles.operations import ENCODE
from tokspec.oracles.operations.encodings import texts_in
from tokspec.properties.cases import Case, ask, judge, predict
from tokspec.properties.diagnosis import chat_stages
from tokspec.properties.faults.registry import id_list
from tokspec.properties.inputs.sweeps.base import spread
from tokspec.properties.inputs.sweeps.vocabulary import texts_for
from tokspec.properties.model_context import ModelContext
from tokspec.spec.causes import Cause, Stage, in_stage

_LONG_RUN = 500
_LONGEST_WORD = 16
"""A longer piece may have been cut for its length, which looks like a fault of the model."""
_OVERFLOW = re.compile(r"(?i)stack|recursion|SIGSEGV|SIGBUS|segmentation")

OVERFLOWS = Cause(
    "long-run-overflows-stack",
    "split",
    "One long run of characters overflows the stack",
    fix="Use a regex engine that does not recurse for each character, or split by hand.",
    clause="PROP-6",
)


def localize(
    context: ModelContext, engine: Engine, predictor: Tokenizer, case: Case
) -> Cause | None:
    """Return the stage of a shrunk case, whose mode is the plainest in which it fails."""
    if isinstance(case.actual, Failure) and case.mode.op == "encode":
        return OVERFLOWS if _overflows(engine, case, case.actual) else None
    if case.mode.takes_chat:
        return chat_stages.stage_of(context, engine, case)
    if case.mode.takes_ids:
        evidence = "the ids were given, so only decoding took part"
        return in_stage("decode", case.mode.operation.clause, evidence)
    if case.mode.gives_encoding:
        return _beyond_encode(context, engine, case)
    if case.mode.op != "encode":
        return None
    if case.mode != engine.info.fixed(ENCODE):
        return _of_option(context, engine, case)
    expected = context.ids(case.input)
    if predict(predictor, case.mode, case.input) != expected:
        return None  # a cause that is already named, or a fixed option, blurs the evidence
    localizer = _Localizer(
        context=context,
        engine=engine,
        case=case,
        text=case.input,
        expected=expected,
        actual=id_list(case.actual),
    )
    if localizer.added_ids.intersection(expected + localizer.actual):
        return localizer.added()
    return localizer.normalize() or localizer.split_or_model()


def _of_option(context: ModelContext, engine: Engine, case: Case) -> Cause | None:
    """Return the stage of an option whose default makes the answer right."""

    def is_right_with(**option: bool) -> bool:
        mode = case.mode.changed(**option)
        if mode == case.mode or not engine.info.offers(mode):
            return False
        expected = predict(context.reference, mode, case.input)
        return judge(mode, expected, ask(engine, mode, case.input).actual) == "agreed"

    if is_right_with(add_special=False):
        return in_stage("template", "TPL-1", "the same text is right with add_special off")
    if is_right_with(parse_special=True):
        return in_stage("added", "ADD-3", "the same text is right with parse_special on")
    return None


def _beyond_encode(context: ModelContext, engine: Engine, case: Case) -> Cause | None:
    stage: Stage = "offsets" if case.mode.op == "offsets" else "prepare"
    clause, texts = case.mode.operation.clause, texts_in(case.input)
    if not case.failure:
        if case.actual["ids"] == predict(context.reference, case.mode, case.input)["ids"]:
            return in_stage(stage, clause, "the ids are right")
    if engine.info.offers(ENCODE) and engine.ask(ENCODE, texts) == [*map(context.ids, texts)]:
        return in_stage(stage, clause, "encode is right on the same text")
    return None


@dataclass
class _Localizer:
    context: ModelContext
    engine: Engine
    case: Case
    text: str
    expected: list[int]
    actual: list[int]

    @cached_property
    def added_ids(self) -> frozenset[int]:
        return self.context.added_ids - {self.context.definition.unk_id}

    def _is_right_on(self, text: str) -> bool:
        return bool(self.engine.ask(self.case.mode, [text])[0] == self.context.ids(text))

    def added(self) -> Cause | None:
        ours, theirs = ([i for i in ids if i in self.added_ids] for ids in self._answers)
        if not ours:
            invented = 2 < len(self.text) <= _LONG_RUN
            evidence = "an added token is found where the text has none"
            return in_stage("added", "ADD-1", evidence) if invented else None
        if len(self.text) > _LONG_RUN:
            # Any limit on length can cost an added token, so put a word in its place.
            plain = self.text
            for content in {self.context.definition.tokens[id] for id in ours}:
                plain = plain.replace(content, self._word(len(content)))
            if not self._is_right_on(plain):
                return None
        if ours != theirs:
            return in_stage("added", "ADD-1", "the added tokens in the answer differ")
        # Text beside an added token is also where a prefix space goes wrong.
        unprefixed = self.context.bytes_of_ids(self.context.ids("a")) == b"a"
        return in_stage("added", "ADD-1", "it takes an added token") if unprefixed else None

    @property
    def _answers(self) -> tuple[list[int], list[int]]:
        return self.expected, self.actual

    def _word(self, length: int) -> str:
        fitting = (word for word in self.context.words if word.isascii() and len(word) < length)
        return max(fitting, key=len, default="a").rjust(length)

    def normalize(self) -> Cause | None:
        """See whether the text was respelled, or normalizing it beforehand cures the fault."""
        if not 0 < len(self.text) <= _LONG_RUN:
            return None
        old, new = (
            self.context.bytes_of_ids(ids).decode(errors="replace") for ids in self._answers
        )
        if old != new and _folded(old) == _folded(new):
            return in_stage("normalize", "IN-2", "the ids spell the text in another form or case")
        done, marker = self.text, self.context.marker
        for step in self.context.definition.normalizers:
            done = done if isinstance(step, Prepend) or not done else step.apply(done)
        if marker and marker not in self.text:
            done = done.replace(marker, " ")
        for text in dict.fromkeys([done, done.removeprefix(" ")]):
            if text != self.text and self.context.ids(text) == self.expected:
                if self._is_right_on(text):
                    evidence = "the answer is right when the text is normalized beforehand"
                    return in_stage("normalize", "IN-2", evidence)
        return None

    def split_or_model(self) -> Cause | None:
        context = self.context
        if len(self.text) > _LONG_RUN:
            return None
        try:
            pieces = [context.unspell(piece) for piece in context.pieces(self.text)]
        except EncodeError:
            return None
        ours, theirs = ([context.bytes_of_ids([id]) for id in ids] for ids in self._answers)
        data = b"".join(pieces)
        if not data == b"".join(ours) == b"".join(theirs):
            return None
        cuts, right, given = ({*accumulate(map(len, parts))} for parts in (pieces, ours, theirs))
        if not cuts <= given:
            evidence = "a token reaches across the edge of a piece"
            return None if self._is_cut_earlier() else in_stage("split", "SPLIT-1", evidence)
        if len(pieces) > 1 and self._is_right_piece_by_piece(pieces) and not self._is_cut_earlier():
            return in_stage("split", "SPLIT-1", "each piece is right when it is given alone")
        if len(pieces) == 1 and len(self.text) <= _LONGEST_WORD and self._is_one_class():
            if all(self._is_uncut(data, at) for at in given - right):
                evidence = "one piece is divided otherwise, at places where other tokens are whole"
                return in_stage("model", context.definition.model.clause, evidence)
        return None

    def _is_right_piece_by_piece(self, pieces: list[bytes]) -> bool:
        """The model sees one piece at a time, so a fault that takes two is not its own."""
        texts = [piece.decode(errors="replace") for piece in pieces]
        same = [id for text in texts for id in self.context.ids(text)] == self.expected
        return same and all(map(self._is_right_on, texts))

    def _is_cut_earlier(self) -> bool:
        """Say whether an earlier stage may have cut the text in two, which also moves edges."""
        text, context = self.text, self.context
        marked = any(token.content[:2] in text for token in context.typical_added)
        places = range(1, len(text)) if marked or len(text) > _LONGEST_WORD else ()
        return any(context.ids(text[:at]) + context.ids(text[at:]) == self.actual for at in places)

    def _is_one_class(self) -> bool:
        """Say whether the text is a word in one case, inside which no pattern has cause to cut."""
        word = self.text.removeprefix(" ")
        return word.isalpha() and word[1:] == word[1:].lower()

    def _is_uncut(self, data: bytes, at: int) -> bool:
        """Say whether the engine gives any token that holds the two characters that meet here."""
        try:
            pair = (data[:at].decode()[-1] + data[at:].decode()[0]).encode()
        except UnicodeDecodeError:
            return True  # patterns cut only between characters
        context = self.context
        holding = spread([token for token in context.tokens if pair in context.bytes_of(token)], 12)
        texts = [text for token in holding for text in texts_for(context, token)[:1]]
        answers = self.engine.ask(self.case.mode, texts) if texts else []
        return any(pair in context.bytes_of_ids([id]) for ids in answers for id in id_list(ids))


def _folded(text: str) -> str:
    return forms.normalize("NFKD", text.casefold(), ucd.NEWEST)


def _overflows(engine: Engine, case: Case, failure: Failure) -> bool:
    """Say whether the stack gives out on a run, and not on as much text in short words."""
    if case.size < _LONG_RUN or not _OVERFLOW.search(failure.message + failure.stderr):
        return False
    return not isinstance(engine.ask(case.mode, ["ab, " * case.size])[0], Failure)
