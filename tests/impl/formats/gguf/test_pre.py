"""Every `pre` name against llama.cpp, on a vocabulary in which any two neighbours can merge."""

import re
from dataclasses import replace
from functools import cache
from itertools import combinations, pairwise
from random import Random

import pytest

from support import checks, ggufs
from tokspec.impl.formats.gguf import fitting as gguf_fitting
from tokspec.impl.formats.gguf import pre_llama as gguf_pre_llama
from tokspec.impl.formats.gguf import reader as gguf_reader
from tokspec.impl.formats.gguf.pre_names import PRES
from tokspec.impl.stages.byte_table import spell
from tokspec.impl.tokenizer import Tokenizer

PLAIN = [*"abst1 .,$`/_(\n\r\t", "  ", "'s", "'ll", "123", "the"]
ODD = [*"AS٣²é中か한ไ€。　\u00a0\u0301\u200cΣσſ[\ua000\u2003", "'S", "'ſ", "1234"]


def drawn(atoms, count):
    random = Random(0)
    return ["".join(random.choices(atoms, k=random.randint(1, 6))) for _ in range(count)]


PLAIN_TEXTS = drawn(PLAIN, 120)
TEXTS = [*PLAIN_TEXTS, *drawn(PLAIN + ODD, 200), *gguf_fitting.TELLING_TEXTS]


def texts_for(name):
    """llama.cpp aborts when it tries to merge a space or a line break that is spelled as such."""
    if PRES[name].spelling != "text":
        return TEXTS
    return [text for text in TEXTS if not re.search(r"\s\s", text)]


@cache
def probe(spelling):
    """A cut between two characters shows because they would otherwise have merged."""
    spelled = {"bytes": lambda c: spell(c.encode()), "markers": lambda c: c.replace(" ", "▁")}
    texts = [*TEXTS, *map(str.lower, TEXTS)]
    runs = [list(map(spelled.get(spelling, str), " " + text)) for text in texts]
    units = sorted({unit for run in runs for unit in run})
    merges = [f"{unit[:end]} {unit[end]}" for unit in units for end in range(1, len(unit))]
    pairs = sorted({pair for run in runs for pair in pairwise(run) if not {" ", "\n"} & {*pair}})
    fields = ggufs.byte_level(list(dict.fromkeys([*merges, *map(" ".join, pairs)])))
    extra = sorted({*units, "qqq"} - set(fields["tokens"]))
    return ggufs.with_tokens(fields, dict.fromkeys(extra, 1)) | {"bos_token_id": 1}


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    folder, jobs = tmp_path_factory.mktemp("pre"), {}
    for name, pre in PRES.items():
        fields = probe(pre.spelling) | {"pre": name}
        space = fields["tokens"].index("▁" if pre.spelling == "markers" else "Ġ")
        jobs[ggufs.write(folder / name, fields)] = [
            *(("encode", text, False, False) for text in texts_for(name)),
            ("encode", "qqq", False, True),
            ("decode", [97, space, 46], False),
        ]
    return {p.name: (gguf_reader.read(p), found) for p, found in ggufs.ask_llama(jobs).items()}


@checks("GGUF-3")
@pytest.mark.parametrize("name", PRES)
def test_the_table_says_what_llama_cpp_does(probed, name):
    definition, (*ids, whole, decoded) = probed[name]
    rest = definition.splitters[len(PRES[name].splitters()) :]
    twin = Tokenizer(replace(definition, splitters=(*gguf_pre_llama.splitters(name), *rest)))
    assert [
        t for t, theirs in zip(texts_for(name), ids, strict=True) if twin.encode(t) != theirs
    ] == []
    assert Tokenizer(definition).encode("qqq", add_special=True) == whole
    if PRES[name].spelling != "text":
        assert decoded == ("a." if PRES[name].clean_spaces else "a .")


@checks("GGUF-3")
@pytest.mark.parametrize("name", PRES)
def test_the_original_differs_from_llama_cpp_only_where_that_approximates(probed, name):
    definition, ids = probed[name]
    original = Tokenizer(definition)
    answers = zip(texts_for(name), ids, strict=False)
    found = [t for t, theirs in answers if t in PLAIN_TEXTS and original.encode(t) != theirs]
    # llama.cpp's own code for these digit groups leaves them attached to the text before them.
    assert all("1" in text and name in ("afmoe", "tiny_aya", "cohere2moe") for text in found)


def test_all_of_llama_cpps_names_are_there():
    assert len(PRES) == 101


def test_the_writers_texts_tell_different_splits_apart(tmp_path):
    def cuts(name):
        definition = gguf_reader.read(ggufs.write(tmp_path / "a.gguf", ggufs.byte_level(pre=name)))
        return [gguf_fitting.pieces(definition, text) for text in gguf_fitting.TELLING_TEXTS]

    distinct = {(pre.patterns, pre.spelling, pre.replacements): name for name, pre in PRES.items()}
    found = {name: cuts(name) for name in distinct.values()}
    alike = [{a, b} for a, b in combinations(found, 2) if found[a] == found[b]]
    assert alike == [{"megrez", "llada-moe"}]  # two spellings of Qwen's pattern
