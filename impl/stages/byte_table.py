"""The table that spells each of the 256 bytes as one printable character."""

import codecs

from tokspec.spec import implements

_PRINTABLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]
ALPHABET = "".join(chr(b if b in _PRINTABLE else 0x100 + _OTHERS.index(b)) for b in range(256))
_INVERSE = codecs.charmap_build(ALPHABET)


@implements("BYTE-1")
def spell(data: bytes) -> str:
    return codecs.charmap_decode(data, "strict", ALPHABET)[0]


def read(spelling: str) -> bytes | None:
    """Undo `spell`, or return None if a character is not in the table."""
    try:
        return codecs.charmap_encode(spelling, "strict", _INVERSE)[0]
    except UnicodeEncodeError:
        return None
