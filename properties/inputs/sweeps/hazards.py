"""Text that means something to a port's language, its serialisation or the vocabulary itself."""

import string
from collections.abc import Iterator

from tokspec.impl.unicode.charset import ASCII
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.sweeps.base import BOTH_WAYS, Batch, Part, distinct, spread


def hazards(part: Part) -> Iterator[Batch]:
    shapes = ("@", " @", "a @ b", "a@b", "\n@\n", "(@)", "@@")
    texts = [
        shape.replace("@", word)
        for word in hard_strings.RESERVED + hard_strings.NOTATION
        for shape in shapes
    ]
    yield Batch(distinct(texts), BOTH_WAYS)


def ascii_strings(part: Part) -> Iterator[Batch]:
    """Every pair of ASCII characters and every three marks, for syntax that no list foresees."""
    characters = [*ASCII]
    pairs = [one + two for one in part.share(characters) for two in characters]
    marks = string.punctuation + " \na1"
    triples = [one + two + three for one in part.share(marks) for two in marks for three in marks]
    texts = distinct([*pairs, *(f"so{pair}20" for pair in pairs), *triples])
    yield Batch(texts[part.seed % 20 :: 20] if part.profile == "quick" else texts)


def notation(part: Part) -> Iterator[Batch]:
    """Tokens as the vocabulary spells them, which as text are other tokens."""
    context = part.context
    tokens = [*context.tokens[:600], *spread(context.tokens, part.pick(300, 3000, 30_000))]
    spelled = [token for token in tokens if context.bytes_of(token) != token.encode()]
    texts = [text for token in spelled for text in (token, f"a {token} b")]
    texts += [f"<0x{byte:02X}>" for byte in range(256)] + ["<0x0a>", "<0xC3><0xA9>", "<0xZZ>"]
    yield Batch(distinct(texts), BOTH_WAYS)
