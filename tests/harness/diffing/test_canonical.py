from dataclasses import fields as fields_of
from itertools import product
from random import Random

import pytest

from support import checks, corruption
from tokspec.diffing import canonical_patterns
from tokspec.diffing.causes import KINDS
from tokspec.impl.definition import Definition
from tokspec.impl.formats import split_patterns
from tokspec.impl.formats.reachable_merges import live_merges
from tokspec.impl.models import merging
from tokspec.impl.models.bpe import MergeBpe, RankBpe
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.stages.splitters import GPT2_PATTERN


def fancy(source):
    return Pattern(source, "fancy_regex")


def test_no_part_of_a_definition_is_left_out_of_the_comparison():
    compared = {part for kind in KINDS.values() for part in kind.parts}
    assert compared == {field.name for field in fields_of(Definition) if field.compare}


@pytest.mark.parametrize(("one", "other"), canonical_patterns.EQUIVALENTS)
def test_the_listed_spellings_match_alike(one, other):
    one, other = fancy(one), fancy(other)
    texts = ["".join(letters) for n in range(5) for letters in product("'sLl1 \n.", repeat=n)]
    texts += ["'" + "".join(pair) for pair in product("sdmtlvreSDMTLVREſ", repeat=2)]
    assert all(one.spans(text) == other.spans(text) for text in texts)
    assert canonical_patterns.canonical(one.parsed) == canonical_patterns.canonical(other.parsed)


def test_only_patterns_that_cut_alike_are_equal():
    def form(source):
        return canonical_patterns.canonical(fancy(source).parsed)

    assert form(split_patterns.R50K) == form(GPT2_PATTERN)
    assert fancy(split_patterns.CL100K).spans("\n ") != fancy(split_patterns.LLAMA3).spans("\n ")
    assert form(split_patterns.CL100K) != form(split_patterns.LLAMA3)


@pytest.mark.parametrize(
    ("source", "total"),
    [
        (split_patterns.CL100K, True),
        (split_patterns.O200K, True),
        (r"\s+|\S\S", False),
        (r"\s+(?!\S)|\S+", False),
        (r".", False),
    ],
    ids=range(5),
)
def test_a_pattern_is_only_taken_to_match_everything_if_it_does(source, total):
    assert canonical_patterns.leaves_no_gaps(fancy(source).parsed) is total


@checks("BPE-2", "BPE-7")
@pytest.mark.parametrize("seed", range(30))
def test_the_live_merges_alone_give_the_same_parts(seed):
    random = Random(seed)
    fields = corruption.generated("gpt2", random)
    random.shuffle(fields["merges"])
    ids = {
        token: id
        for id, token in enumerate(
            random.sample(fields["tokens"][:-2], k=len(fields["tokens"]) - 2)
        )
    }
    listed = MergeBpe(ids, {tuple(m.split()): rank for rank, m in enumerate(fields["merges"])})
    for model in (listed, RankBpe(ids)):
        live = MergeBpe(ids, live_merges(model))
        assert len(set(map("".join, live.merges))) == len(live.merges)
        for word in product("abc", repeat=5):
            assert merging.merge(list(word), live) == merging.merge(list(word), model)
