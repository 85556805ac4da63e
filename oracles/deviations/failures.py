"""Errors, crashes and hangs whose cause is known. Each test is as narrow as the cause."""

from collections.abc import Callable, Iterator

from tokspec.impl import reference
from tokspec.impl.definition import Definition
from tokspec.impl.errors import EncodeError
from tokspec.impl.formats.gguf import pre_llama as gguf_pre_llama
from tokspec.impl.formats.gguf import pre_patterns as patterns
from tokspec.impl.formats.gguf.pre_names import PRES
from tokspec.impl.formats.split_patterns import LLAMA3, QWEN2
from tokspec.impl.models.bpe import MergeBpe, ScoreBpe
from tokspec.impl.stages.decoders import StripEach
from tokspec.impl.stages.splitters import GPT2_PATTERN, Split, on_whitespace
from tokspec.impl.unicode.ucd import WHITE_SPACE
from tokspec.oracles.deviations.hf_alignment import inserts_at_the_start
from tokspec.oracles.deviations.llama_encoding import pre_of
from tokspec.oracles.deviations.table import Recogniser
from tokspec.oracles.engine import Failure
from tokspec.oracles.exclusions import stretches
from tokspec.oracles.operations import Input, Mode

SHORTEST_FATAL_MATCH = 5_000
"""std::regex recurses once or more per character. 9,400 can overflow 8 MB of stack."""
FEWEST_SLOW_CUTS = 10_000
SECONDS_PER_SQUARED_CUT = 5e-8
"""About ten times the real cost, so that it holds on a slow machine."""
SHORTEST_DEEP_MATCH = 300_000
"""fancy-regex has room for a million backtracking entries, and can use a few per character."""
_HAND_WRITTEN = {
    *(GPT2_PATTERN, LLAMA3, QWEN2, patterns.QWEN35, patterns.K2_HORIZON, patterns.KIMI),
    *(patterns.AFMOE_DIGITS, patterns.AYA_DIGITS, patterns.LINES),
}

_TextTest = Callable[[Definition, Mode, str], bool]


def _when(kind: str, words: str, test: _TextTest) -> Recogniser:
    def recognises(definition: Definition, mode: Mode, input: Input, failure: Failure) -> bool:
        said = words in failure.message + failure.stderr
        fits = failure.kind == kind and failure.alone and said
        return fits and mode.takes_text and test(definition, mode, input)

    return recognises


def _stretches(definition: Definition, mode: Mode, text: str) -> Iterator[str]:
    return map(definition.normalize, stretches(definition, mode, text))


def _library_regex_runs(
    definition: Definition, mode: Mode, text: str
) -> Iterator[tuple[Split, str]]:
    """Yield each pattern that llama.cpp hands to std::regex, with each piece that it is run on."""
    if not isinstance(definition.model, MergeBpe):
        return
    pre = pre_of(definition)
    originals = PRES[pre].patterns or (patterns.LINES,)
    pieces = list(_stretches(definition, mode, text))
    for original, step in zip(originals, gguf_pre_llama.splitters(pre), strict=False):
        if isinstance(step, Split) and original not in _HAND_WRITTEN:
            yield from ((step, piece) for piece in pieces if len(piece) >= SHORTEST_FATAL_MATCH)
        pieces = [new for piece in pieces for new in step.texts(piece)]


def long_match(definition: Definition, mode: Mode, text: str) -> bool:
    """A run also overflows the stack in an attempt that then fails, so each run counts."""
    for step, piece in _library_regex_runs(definition, mode, text):
        if any(end - start >= SHORTEST_FATAL_MATCH for start, end in step.pattern.spans(piece)):
            return True
        if r"\s+" in step.pattern.source and _longest_space(piece) >= SHORTEST_FATAL_MATCH:
            return True
    return False


def _longest_space(text: str) -> int:
    return max((end - start for start, end in on_whitespace().pattern.spans(text)), default=0)


def _cuts(definition: Definition, mode: Mode, text: str) -> int:
    return len(definition.cutters[0].cut(text, parse_special=mode.parses_special))


def many_added_tokens(definition: Definition, mode: Mode, text: str) -> bool:
    return _cuts(definition, mode, text) >= FEWEST_SLOW_CUTS


def quadratic_seconds(definition: Definition, mode: Mode, text: str) -> float:
    """Return a time within which llama.cpp answers, if the added tokens are all that slows it."""
    return SECONDS_PER_SQUARED_CUT * _cuts(definition, mode, text) ** 2


def lacks_byte_token(definition: Definition, mode: Mode, text: str) -> bool:
    model = definition.model
    return isinstance(model, ScoreBpe) and any(
        character not in model.ids and model.byte_tokens(character) is None
        for stretch in _stretches(definition, mode, text)
        for character in set(stretch)
    )


def deep_match(definition: Definition, mode: Mode, text: str) -> bool:
    splits = [step for step in definition.splitters if isinstance(step, Split)]
    return any(
        end - start >= SHORTEST_DEEP_MATCH - 1
        for stretch in _stretches(definition, mode, text)
        for step in splits
        for start, end in step.pattern.spans(stretch)
    )


def strips_overlap(definition: Definition, mode: Mode, text: str) -> bool:
    passes = ([text], _stretches(definition, mode, text))
    for cutter, texts in zip(definition.cutters, passes, strict=True):
        inner = [found for found, token in cutter.tokens.items() if token.lstrip]
        for one in texts:
            for start, end, token in cutter.cut(one, parse_special=mode.parses_special):
                if token and token.rstrip:
                    taken = one[start:end].removeprefix(one[start:end].rstrip(WHITE_SPACE))
                    if any(found in taken[:-1] for found in inner):
                        return True
    return False


def strips_too_much(definition: Definition, mode: Mode, input: Input, failure: Failure) -> bool:
    if not mode.takes_ids or failure.kind != "error" or "PanicException" not in failure.message:
        return False
    whole = [input]
    windows = [input[a:b] for b in range(len(input) + 1) for a in range(max(b - 8, 0), b)]
    return any(
        _overstrips(definition, mode, ids) for ids in whole + windows * (mode.op == "stream")
    )


def _overstrips(definition: Definition, mode: Mode, ids: tuple[int, ...]) -> bool:
    try:
        tokens = reference.surfaces(definition, ids, skip_special=mode.options["skip_special"])
    except EncodeError:
        return False
    for step in definition.decoders:
        if isinstance(step, StripEach) and step.stop:
            bare = (token for token in tokens if not token.strip(step.character))
            if any(len(token) < step.stop + min(step.start, len(token)) for token in bare):
                return True
        tokens = step.apply(tokens)
    return False


RECOGNISERS: dict[str, Recogniser] = {
    "llama-regex-overflows-stack": _when("crash", "SIGSEGV", long_match),
    "llama-aborts-without-byte-token": _when("crash", "std::out_of_range", lacks_byte_token),
    "llama-quadratic-added": _when("timeout", "", many_added_tokens),
    "tiktoken-backtrack-stack": _when("error", "stack size", deep_match),
    "hf1-backtrack-stack": _when("error", "stack size", deep_match),
    "hf-strips-overlap-panics": _when("error", "AddedVocabulary bad split", strips_overlap),
    "hf-inserted-text-panics": _when("error", "index out of bounds", inserts_at_the_start),
    "hf-strip-panics": strips_too_much,
}
