"""Text that means something to a port's language, its serialisation or the vocabulary itself."""

import string
from collections.abc import Iterator

from tokspec.impl.unicode.charset import ASCII
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.sweeps.base import BOTH_WAYS, Batch, Part, distinct, spread

_NAMES = """
    constructor __proto__ prototype toString valueOf hasOwnProperty isPrototypeOf toLocaleString
    propertyIsEnumerable __defineGetter__ toJSON length size keys get then __class__ __dict__
    null NULL None nil undefined NaN nan inf Infinity -Infinity true false True False yes no ~ NA
    0 -0 00 007 0e0 1e5 1.0 0x10 1_000 -1 2147483648 4294967296 9007199254740993 EOF exit quit
    #version #version: # ## // -- -h --help @file [] {} [object unk UNK pad eos bos <eof>
"""
_ESCAPES = r"""
    \ \\ \n \t \r \0 \x41 \u0041 \ud83d \ud83d\ude00 \U0001F600 \N{DASH} \1 \g<0> \" " "" ' ` \'
    $& $1 $$ $` ${x} $(x) %s %d %n %% % %20 %0A %C3%A9 + {0} {{x}} {%x%} &amp; &lt; &#10; &nbsp;
    <b> </script> <!-- ]]> <br> .* (?i) [a- ^$ a|b "," ":" {"ids":[1]} a,b a;b ../ C:\new =?utf-8?
    http://a.b/c?d=e&f#g www.a.com a@b.c Ã© â€™ ï»¿ +AGE-
"""
WORDS = [*_NAMES.split(), *_ESCAPES.split(), "\x1b[0m", "\x1a", "\x04", "\\\n", "\n.\n", "a\x08"]


def hazards(part: Part) -> Iterator[Batch]:
    shapes = ("@", " @", "a @ b", "a@b", "\n@\n", "(@)", "@@")
    texts = [shape.replace("@", word) for word in WORDS + hard_strings.NOTATION for shape in shapes]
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
