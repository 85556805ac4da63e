"""Check an adapter, as opposed to the tokenizer behind it, and say what to fix."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from tokspec.impl.definition import Definition
from tokspec.impl.errors import ChatTemplateError, brief
from tokspec.oracles import deviations, operations
from tokspec.oracles.engine import Answer, Engine, Failure, answer
from tokspec.oracles.operations import Input, Mode, capabilities, units
from tokspec.oracles.operations.base import shown
from tokspec.oracles.operations.encodings import Texts
from tokspec.oracles.operations.units import UNITS
from tokspec.oracles.transport import protocol
from tokspec.oracles.transport.protocol_engine import ProtocolEngine
from tokspec.oracles.transport.subprocess_transport import SubprocessTransport
from tokspec.oracles.variation import apply_variations

Status = Literal["ok", "fix", "look", "skip"]
"""`fix` is the adapter's doing. `look` may be the tokenizer's, which is for `check` to judge."""

WORDS = ["Hello world", "the", "The quick brown fox jumps over the lazy dog"]
_TEXTS = {
    "empty text": [""],
    "spaces at the ends": [" a b ", "a\n"],
    "JSON escapes": ['say "a\\b", [c]', "a\nb\tc"],
    "non-ASCII text": ["caf\u00e9 \u4e2d\u6587"],
    "surrogate pairs": ["a \U0001f600 b"],
    "NUL": ["a b\0c d"],
    "long request": ["the quick brown fox " * 5_000 + "ends"],
}
_MANGLINGS: dict[str, Callable[[str], str]] = {
    "The text is trimmed; pass it on as it is.": str.strip,
    "The text ends at a NUL; pass its length along, not a C string.": lambda t: t.split("\0")[0],
    "JSON escapes are not decoded; read requests with a JSON parser.": (
        lambda t: json.dumps(t)[1:-1]
    ),
    "UTF-8 is taken for Latin-1; name the charset.": lambda t: t.encode().decode("latin-1"),
    "Non-ASCII characters become ?; name UTF-8 as the charset.": (
        lambda t: t.encode("ascii", "replace").decode()
    ),
    "The halves of a \\ud83d\\ude00 pair are decoded apart; join them into one character.": (
        lambda t: "".join("\ufffd\ufffd" if c > "\uffff" else c for c in t)
    ),
}
_FOR_FAILURE = {
    "crash": 'Catch errors for each input, and give {"error": "..."} as its answer.',
    "timeout": "Read each request as one line of any length; flush stdout after each reply.",
    "malformed": "Reply with one line of JSON that has one item for each input (docs/protocol.md).",
}
_DECLINED = "Answer it. `tokspec check` cannot pass if much is declined, without --accept-declined."
_OTHER_MODES = (operations.OFFSETS, operations.PREPARE)
_LONG_CHARACTERS = 65_536
_TOKENIZER = "If the adapter passes this through untouched, `tokspec check` will find the cause."


@dataclass(frozen=True)
class SmokeResult:
    """The outcome of one check on an adapter."""

    check: str
    status: Status
    observed: str = ""
    advice: str = ""
    stderr: str = ""


class Smoke:
    """Runs the checks of `tokspec smoke` on one engine."""

    def __init__(
        self, subject: ProtocolEngine, definition: Definition, asked: Engine | None = None
    ) -> None:
        """`asked` is the subject behind whatever must come between, as for the date in a prompt."""
        self._asked = asked or subject
        self.subject, self.definition = subject, definition
        self.reference = apply_variations(definition, deviations.known(subject.info, definition))

    def run(self) -> Iterator[SmokeResult]:
        """Yield a verdict on each check, and leave the engine closed."""
        yield self._greeting()
        if "encode" in self.subject.info.can:
            yield from self._follows_the_file()
            words = self._words()
            yield words
            if words.status == "fix":
                return
            yield self._batches()
            for check, texts in _TEXTS.items():
                yield self._compare(check, operations.ENCODE, texts)
            yield from self._options()
        if "count" in self.subject.info.can:
            yield self._compare("count", operations.COUNT, WORDS)
        yield from self._chats()
        yield from self._encodings()
        yield from self._stdout_and_exit()

    def _follows_the_file(self) -> Iterator[SmokeResult]:
        """Compare with the file alone from here on, if that is what the subject follows (DIR-1)."""
        alone, info = self.definition.source.file_alone, self.subject.info
        if alone is None:
            return
        of_file = apply_variations(alone, deviations.known(info, alone))
        texts = [*WORDS, *(token.content for token in self.definition.added[-3:])]
        modes = info.modes_for([operations.ENCODE, Mode(add_special=True)])
        asked = [(mode, text) for mode in modes if mode.op == "encode" for text in texts]
        given = [self._asked.ask(mode, [text])[0] for mode, text in asked]
        if given == [answer(of_file, *one) for one in asked] != [self._expected(*o) for o in asked]:
            self.definition, self.reference = alone, of_file
            yield SmokeResult("folder", "ok", "it follows the file alone, which `check` will note")

    def _chats(self) -> Iterator[SmokeResult]:
        chats = operations.RENDER.operation.from_texts([WORDS[0], *_TEXTS["non-ASCII text"]], ())
        for mode in self.subject.info.modes_for(operations.CHAT_MODES):
            try:
                accepted = [
                    one for one in chats if not isinstance(self._expected(mode, one), Failure)
                ]
                problem = "" if accepted else "the template rejects an ordinary chat"
            except ChatTemplateError as error:
                problem = str(error)
            if problem:
                yield SmokeResult(mode.op, "skip", problem)
            else:
                yield self._compare(mode.op, mode, accepted)

    def _encodings(self) -> Iterator[SmokeResult]:
        info, definition = self.subject.info, self.definition
        if "offsets" in info.can:
            texts = [WORDS[0], "", "caf\u00e9 a", *_TEXTS["surrogate pairs"]]
            yield self._compare("offsets", operations.OFFSETS, texts)
        if "prepare" not in info.can:
            return
        inputs = [Texts(WORDS[2]), *[Texts(WORDS[2], WORDS[0])] * bool(definition.pair)]
        limit = len(definition.pair or definition.template.slots) + 2
        cut, padded = (
            operations.PREPARE.changed(**{one: limit}) for one in ("max_length", "pad_to")
        )
        yield self._compare("prepare", operations.PREPARE, inputs)
        yield self._compare("truncation", cut, inputs)
        if definition.pad_id is None:
            yield SmokeResult("padding", "skip", "the model states no pad token")
        else:
            yield self._compare("padding", padded, [Texts("")])

    def _greeting(self) -> SmokeResult:
        greeting, can = self.subject.greeting, self.subject.info.can
        if unknown := [name for name in greeting.get("can", ()) if name not in capabilities()]:
            advice = f"The names are {', '.join(capabilities())}."
            return SmokeResult("start", "fix", f'"can" lists {brief(unknown[0])}', advice)
        if absent := [key for key in ("name", "version", "can") if key not in greeting]:
            return SmokeResult("start", "look", f'the reply has no "{absent[0]}"', "Add it.")
        stated, fixed = greeting.get("always", {}), dict(self.subject.info.always)
        if stated != fixed:
            advice = "It maps parse_special, add_special or skip_special to true or false."
            return SmokeResult("start", "fix", f'"always" is {shown(stated)}', advice)
        if "skip_special" in can and not can & {"decode", "stream"}:
            return SmokeResult(
                "start", "fix", '"can" has skip_special without decode', "List both."
            )
        return SmokeResult("start", "ok", "can " + ", ".join(c for c in capabilities() if c in can))

    def _words(self) -> SmokeResult:
        verdicts = []
        for text in WORDS:
            verdicts.append(self._compare("plain words", operations.ENCODE, [text]))
            if verdicts[-1].status == "fix":
                return verdicts[-1]
        if all(verdict.status != "ok" for verdict in verdicts):
            advice = (
                'No plain word is right. Load the file that the start request names as "model".'
            )
            return replace(verdicts[0], status="fix", advice=advice)
        return next((verdict for verdict in verdicts if verdict.status != "ok"), verdicts[0])

    def _batches(self) -> SmokeResult:
        texts = [*WORDS, *WORDS[:2]]
        mode = self.subject.info.fixed(operations.ENCODE)
        together = self.subject.ask(mode, texts)
        apart = [self.subject.ask(mode, [text])[0] for text in texts]
        for text, one, other in zip(texts, together, apart, strict=True):
            if isinstance(one, Failure) and one.kind in _FOR_FAILURE:
                return _failed("batches", text, one)
            if one != other:
                observed = f"{brief(text)} gave {brief(one)} in a batch and {brief(other)} alone"
                advice = "Answer each input by itself and in order, with no padding."
                return SmokeResult("batches", "fix", observed, advice)
        return SmokeResult("batches", "ok")

    def _options(self) -> Iterator[SmokeResult]:
        controls = [t for t in self.definition.added if t.special]
        control = [token.content for token in controls[-1:]]
        samples = (WORDS[0], *_TEXTS["non-ASCII text"], *_TEXTS["JSON escapes"])
        encoded = (answer(self.reference, operations.ENCODE, text) for text in samples)
        lists = [tuple(map(int, ids)) for ids in encoded if isinstance(ids, list)]
        marked = [(*ids, token.id) for ids in lists[:1] for token in controls[-1:]]
        yield self._compare("control tokens", operations.ENCODE, control)
        yield self._compare("plain", operations.PLAIN, control)
        yield self._compare("add_special", operations.WRAPPED, WORDS[:1])
        yield self._compare("decode", operations.DECODE, [*lists, *marked, ()])
        yield self._compare("skip_special", operations.DECODE_SKIPPING, marked)
        yield self._compare("stream", operations.STREAM, [*lists, ()])

    def _stdout_and_exit(self) -> Iterator[SmokeResult]:
        # This starts it again, if the last check ended it.
        mode = self.subject.info.modes_for(
            [operations.ENCODE, *operations.CHAT_MODES, *_OTHER_MODES]
        )[0]
        self.subject.ask(mode, mode.operation.from_texts(WORDS[:1], ()))
        if not isinstance(session := self.subject.transport, SubprocessTransport):
            return
        if session.logged:
            observed = f"it printed {protocol.quoted(session.logged)}"
            yield SmokeResult(
                "stdout", "look", observed, "tokspec passes over it, but log to stderr."
            )
        if session.end(seconds=5):
            yield SmokeResult("end of input", "ok")
        else:
            yield SmokeResult("end of input", "fix", "it kept running", "Exit when stdin ends.")

    def _compare(self, check: str, mode: Mode, inputs: Sequence[Input]) -> SmokeResult:
        fixed = self.subject.info.fixed(mode)
        if mode.needs - fixed.needs:
            return SmokeResult(check, "skip", '"always" rules it out')
        mode = fixed
        if lacking := mode.needs - self.subject.info.can:
            return SmokeResult(check, "skip", f'"can" does not list {min(lacking)}')
        if not inputs:
            return SmokeResult(check, "skip", "the model has no control token")
        for input in inputs:
            (given,), expected = self._asked.ask(mode, [input]), self._expected(mode, input)
            if isinstance(given, Failure):
                if given.kind == "error" and isinstance(expected, Failure):
                    continue
                if given.was_sent:
                    return SmokeResult(check, "skip", given.message)
                return _failed(check, input, given)
            given = mode.operation.comparable(given)
            if given != expected:
                observed = f"{brief(input)} gave {brief(given)}, not {brief(expected)}"
                advice = self._explain(mode, input, given)
                return SmokeResult(
                    check, "fix" if advice else "look", observed, advice or _TOKENIZER
                )
        return SmokeResult(check, "ok")

    def _expected(self, mode: Mode, input: Input) -> Answer:
        found = answer(self.reference, mode, input)
        return found if isinstance(found, Failure) else mode.operation.comparable(found)

    def _explain(self, mode: Mode, input: Input, given: Answer) -> str:
        """Return the slip in an adapter that gives exactly this answer, if there is one."""
        if mode.op == "prepare":
            return ""
        for unit in UNITS if mode.op == "offsets" else ():
            right = self._expected(mode, input)
            if not isinstance(right, Failure) and right["ids"] == given["ids"]:
                spans = units.from_code_points(input, right["offsets"], unit)
                if (
                    units.to_code_points(input, spans, self.subject.info.offset_unit)
                    == given["offsets"]
                ):
                    return f'It counts {UNITS[unit]}; state "offset_unit": "{unit}", or convert.'
        for option, value in mode.options.items():
            flipped = mode.changed(**{option: not value})
            if given == self._expected(flipped, input):
                listed = "".join(
                    f', or take {name} out of "can"' for name in mode.needs - flipped.needs
                )
                listed = listed or f", or state {protocol.declaration(option, not value)}"
                return f"It acts as if {option} were {json.dumps(not value)}; pass it on{listed}."
        expected = self._expected(mode, input)
        for advice, mangle in _MANGLINGS.items():
            if mode.takes_text and given == self._expected(mode, mangle(input)):
                return advice
            if isinstance(expected, str) and not mode.takes_chat and given == mangle(expected):
                return advice
        if isinstance(given, list) and isinstance(expected, list) and mode.takes_text:
            return _explain_ids(list(map(int, given)), list(map(int, expected)))
        return ""


def _explain_ids(given: list[int], expected: list[int]) -> str:
    if len(given) == len(expected) > 1:
        shifts = {one - other for one, other in zip(given, expected, strict=True)}
        if len(shifts) == 1:
            return f"Every id is off by {shifts.pop():+}; give them as the file numbers them."
    if len(given) >= 64 and given == expected[: len(given)]:
        return f"The answer stops after {len(given):,} ids; turn truncation off."
    if expected and given[: len(expected)] == expected and len(set(given[len(expected) :])) == 1:
        return "One more id follows the text's own; turn padding and the end token off."
    if expected and given[1:] == expected:
        return "An id precedes the text's own; add BOS only when add_special is true."
    return ""


def _failed(check: str, input: Input, failure: Failure) -> SmokeResult:
    advice = _FOR_FAILURE.get(failure.kind)
    if advice and len(input) > _LONG_CHARACTERS:
        advice = "A request can be many megabytes; read a line of any length."
    verb = "it " if advice else f"{failure.kind}: "
    observed = f"on {brief(input)}, {verb}{failure.message}"
    if failure.kind == "unsupported":
        return SmokeResult(check, "look", observed, _DECLINED)
    return SmokeResult(
        check=check,
        status="fix" if advice else "look",
        observed=observed,
        advice=advice or _TOKENIZER,
        stderr=failure.stderr,
    )
