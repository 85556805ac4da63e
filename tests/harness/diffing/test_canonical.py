from dataclasses import fields as fields_of
from dataclasses import replace
from itertools import product
from random import Random

import pytest

from support import checks, corruption
from tokspec.diffing import canonical_patterns
from tokspec.diffing.causes import KINDS
from tokspec.impl.definition import Definition
from tokspec.impl.formats import split_patterns
from tokspec.impl.formats.reachable_merges import live_merges, merges_alike
from tokspec.impl.models import merging
from tokspec.impl.models.bpe import MergeBpe, RankBpe, ScoreBpe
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


def ranked_tokens(random):
    """Return ids, and a list with every split of each token, as transformers converts scores."""
    longer = ["".join(word) for size in (2, 3, 4) for word in product("ab", repeat=size)]
    ids = {token: id for id, token in enumerate(["a", "b", *random.sample(longer, 14)])}
    splits = ((token[:at], token[at:]) for token in ids for at in range(1, len(token)))
    return ids, [pair for pair in splits if {*pair} <= ids.keys()]


def last_joins(model):
    """Return the live pairs in their order, by the readable merge loop."""
    found = {}
    for token in model.ids:
        joins = []
        parts = merging.merge(list(token), model, lambda *join, joins=joins: joins.append(join))
        if parts == [token] and joins:
            found[joins[-1][:2]] = joins[-1][2]
    return sorted(found.items(), key=lambda item: item[1])


@checks("BPE-2", "BPE-7", "BPE-8")
@pytest.mark.parametrize("seed", range(40))
def test_a_list_is_taken_to_merge_as_ranked_tokens_do_only_if_it_does(seed):
    random = Random(seed)
    ids, pairs = ranked_tokens(random)
    scores = {token: -float(id) for token, id in ids.items()}
    tied = {token: -float(id // 2) for token, id in ids.items()}
    lists = [pairs, [*pairs, ("abab", "a")], [*pairs, ("a", "a"), ("b", "b")]]
    for at in range(len(pairs)):
        others, place = pairs[:at] + pairs[at + 1 :], random.randrange(len(pairs))
        lists += [others, [*others[:place], pairs[at], *others[place:]]]
    words = [list(word) for word in product("ab", repeat=6)]
    for ranked in (RankBpe(ids), ScoreBpe(ids, scores), ScoreBpe(ids, tied)):
        live = live_merges(ranked)
        assert [*live.items()] == last_joins(ranked)
        parts, verdicts = [merging.merge(word, ranked) for word in words], []
        for some in lists:
            listed = MergeBpe(ids, {pair: rank for rank, pair in enumerate(some)})
            verdicts.append(merges_alike(listed, ranked, live))
            if verdicts[-1]:
                assert [merging.merge(word, listed) for word in words] == parts
        assert verdicts[0] == (len({*live.values()}) == len(live))


def test_a_list_that_starts_from_other_symbols_is_not_taken_to_merge_alike():
    ids = {"a": 0, "b": 1, "ab": 2}
    ranked, listed = RankBpe(ids), MergeBpe(ids, {("a", "b"): 0})
    changes = [{}, {"ids": {"a": 0, "ab": 2}}, {"prefix": "#"}, {"suffix": "#"}, {"unk": "a"}]
    found = [merges_alike(replace(listed, **one), ranked, live_merges(ranked)) for one in changes]
    assert found == [True, False, False, False, False]
