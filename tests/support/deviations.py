"""Build the example of a known deviation, and compare an engine with its predictor."""

import random
from importlib.util import find_spec

from support import hf1_python, missing_library
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles import deviations, operations
from tokspec.oracles.deviations import table
from tokspec.oracles.deviations.examples import call_of
from tokspec.oracles.engine import Failure, answer
from tokspec.oracles.engine_spec import LIBRARY_MODULES
from tokspec.oracles.variation import apply_variations
from tokspec.reports.visible import quote

ATOMS = [
    *"abcsxAZ019 \t\n\r.,!?'-_/<>|#$~[]\0\v\f\x1c\x7f\x85\xa0\xad",
    *"éÉßſİıΣς²½٣한ﬁ中あｶﾞकि▁\u0301\u0334\u07fd\u061d\u166d\u1c89\u0558\u2003\u200b\u200c\u200d",
    *"\u2028\u3000\ufe0f\ufeff\ufffd\ue000\U0001f999\U0001246f\U0002b820\U00011935\U0010ffff",
    *("  ", "\n\n", "\r\n", "'s", "'LL", " 're", " ' ", " .", " the", "The", "1234", "a" * 101),
]
ENCODE_MODES = (operations.ENCODE, operations.PLAIN, operations.WRAPPED)
DECODE_MODES = (
    operations.DECODE,
    operations.DECODE_SKIPPING,
    operations.STREAM,
    operations.STREAM_SKIPPING,
)


def spec_of(name, version="0"):
    """Return the ENGINE that runs this library, or skip."""
    if name == "hf" and version.startswith("1"):
        return f"hf@{hf1_python()}"
    if find_spec(LIBRARY_MODULES[name]) is None:
        missing_library(LIBRARY_MODULES[name])
    return name


def awkward_inputs(definition, count, seed=0):
    """Return texts and id lists of the kinds on which libraries part ways."""
    draw = random.Random(seed)
    reference, ids = Tokenizer(definition), sorted(definition.tokens)
    added = [token.content for token in definition.added] or ["a"]
    atom = (
        *[lambda: draw.choice(ATOMS)] * 5,
        lambda: draw.choice(added),
        lambda: draw.choice(added)[: draw.randint(1, 4)],
        lambda: reference.decode([draw.choice(ids)]),
    )
    texts = ["".join(draw.choice(atom)() for _ in range(draw.randint(0, 7))) for _ in range(count)]
    odd = [token.id for token in definition.added] + sorted(definition.silent)[:9] + ids[:1]
    pools = (ids, ids[:300], odd)
    lists = [[draw.choice(draw.choice(pools)) for _ in range(draw.randint(0, 5))] for _ in texts]
    encoded = (answer(reference, operations.WRAPPED, text) for text in texts[::2])
    lists[::2] = [
        [id for id in found if id in definition.tokens] if isinstance(found, list) else []
        for found in encoded
    ]
    return texts, list(map(tuple, lists))


def same(given, predicted):
    errors = [isinstance(one, Failure) and one.kind == "error" for one in (given, predicted)]
    return given == predicted or all(errors)


def unexplained(opened, definition, texts, lists):
    """Return how many answers were compared, and those that the predictor does not predict."""
    predictor = apply_variations(definition, deviations.known(opened.info, definition))
    compared, wrong = 0, []
    for mode in ENCODE_MODES + DECODE_MODES:
        inputs = texts if mode.op == "encode" else lists
        for input, given in zip(inputs, opened.ask(mode, inputs), strict=True):
            if isinstance(given, Failure):
                if given.kind in ("unsupported", "skipped"):
                    continue
                if deviations.known_failure(opened.info, definition, mode, input, given):
                    continue
            compared += 1
            if not same(given, predicted := answer(predictor, mode, input)):
                wrong.append((mode, input, given, predicted))
    return compared, sorted(wrong, key=lambda case: len(case[1]))


def documented():
    """Return the rows of the table in docs/oracles.md."""
    rows = []
    for row in table.deviations():
        mode, input = call_of(row.example)
        shown = quote(input) if isinstance(input, str) else f"{mode.op} {list(input)}"
        engine_name = f"{row.library} {', '.join(row.versions)}"
        cells = (f"`{row.id}`", engine_name, row.clause, row.title, f"`{shown}`")
        rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n")
    return "".join(rows)
