"""A stream joins to what the authority decodes, and holds back no more than it must."""

from itertools import product

import pytest

from support import checks, spec_answers, spec_files
from tokspec.oracles.operations import DECODE, STREAM

LLAMA = [
    {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
    {"type": "ByteFallback"},
    {"type": "Fuse"},
    {"type": "Strip", "content": " ", "start": 1, "stop": 0},
]


@checks("DEC-11")
@pytest.mark.parametrize(
    ("decoder", "tokens"),
    [
        ({"type": "ByteLevel"}, "a â Ĥ ¬ ï¿½"),
        ({"type": "Sequence", "decoders": LLAMA}, "a ▁ ▁a <0xC3> <0xA9>"),
        ({"type": "Metaspace", "replacement": "▁"}, "a ▁ ▁a"),
        ({"type": "WordPiece", "prefix": "#", "cleanup": True}, "a #a . #"),
        ({"type": "BPEDecoder", "suffix": "$"}, "a a$ $a$"),
    ],
    ids=["ByteLevel", "Llama", "Metaspace", "WordPiece", "BPEDecoder"],
)
def test_chunks_join_to_the_whole(decoder, tokens, tmp_path):
    model = {"type": "WordLevel", "unk_token": "a", "vocab": tokens.split()}
    file = spec_files.write({"model": model, "decoder": decoder}, "json", tmp_path)
    ours = spec_answers.fast(file)
    with spec_answers.authority(file, "json") as theirs:
        for ids in product(file.ids.values(), repeat=4):
            assert "".join(ours(STREAM, ids)) == theirs(DECODE, ids), ids
            # A plain letter settles all that came before it.
            settled = (*ids, file.ids["a"])
            assert "".join(ours(STREAM, (*settled, 0))[:-1]) == theirs(DECODE, settled), ids
