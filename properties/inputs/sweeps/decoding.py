"""Sequences of ids that no encoder would produce."""

from collections.abc import Iterator
from itertools import product

from tokspec.oracles.operations import DECODE, DECODE_SKIPPING
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.sweeps.base import DECODING, Batch, Part, distinct

# One of each role that a byte can have in UTF-8.
_BYTES = b"a \x80\x90\xa0\xbf\xc0\xc3\xe0\xe4\xed\xef\xf0\xf4\xff"
_ILL_FORMED = [b"\xed\xa0\xbd\xed\xb8\x80", b"\xf4\x90\x80\x80", b"\xf0\x9f\x98a", b"\xef\xbb\xbfa"]
_TIDIED = [" .", " ,", " ?", " !", " ' ", " n't", " 's", " 'm", " 've", " 're", " do not", " ;"]


def odd_sequences(part: Part) -> Iterator[Batch]:
    context, random = part.context, part.random("decoding")
    byte_ids = context.byte_ids
    strings = [bytes(s) for n in range(1, part.pick(3, 4, 5)) for s in product(_BYTES, repeat=n)]
    strings += [*_ILL_FORMED, *(bytes([b]) + b"a" for b in range(256))]
    if part.profile != "quick":  # a decoder's table says which second bytes each lead may have
        strings += [
            bytes([lead, second]) + b"\x80" * ((lead >= 0xE0) + (lead >= 0xF0))
            for lead in range(0xC0, 0x100)
            for second in range(0x100)
        ]
    # Text that has tokens of its own, spelled in bytes, shows a step that runs too early or late.
    texts = [*hard_strings.ALL, *_TIDIED, *(token.content for token in context.typical_added)]
    strings += [shape.replace("@", text).encode() for text in texts for shape in ("@", "a@b")]
    found = [tuple(byte_ids[b] for b in s) for s in strings if all(b in byte_ids for b in s)]
    yield Batch(distinct([(), *found]), (DECODE,))
    added = [token.id for token in context.typical_added[:6]]
    unk = context.definition.unk_id
    few = distinct([*context.ids("a b.  \n'sé🦙")[:10], *added, *([] if unk is None else [unk])])
    found = [ids for length in (2, 3) for ids in product(few, repeat=length)]
    found = found[: part.pick(800, None, None)]
    found += [tuple(context.ids("a" + text + " b")) for text in _TIDIED]
    pools = [context.all_ids, context.all_ids[:600], few or context.all_ids]
    for _ in range(part.pick(500, 3000, 30_000)):
        found.append(
            tuple(random.choice(random.choice(pools)) for _ in range(random.randint(2, 7)))
        )
    found += [(id,) * count for id in few[:4] for count in (40, 300)]
    yield Batch(distinct(found), DECODING)
    yield Batch([(token.id,) for token in context.added], (DECODE_SKIPPING,))
