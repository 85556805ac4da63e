"""Patterns against the engines whose meaning they keep: Oniguruma and fancy-regex."""

import re
from random import Random

import pytest
import tiktoken
from tokenizers import Regex, normalizers

from support import checks
from tokspec.impl.errors import EncodeError, UnsupportedError
from tokspec.impl.formats import split_patterns
from tokspec.impl.patterns import pattern as engine
from tokspec.impl.patterns.pattern import Pattern
from tokspec.impl.patterns.translation import to_oniguruma
from tokspec.impl.stages.normalizers import Replace
from tokspec.impl.unicode import ucd
from tokspec.impl.unicode.charset import SCALARS, CharSet
from tokspec.properties.generated.parts import Sketch

# A set is a list of ranges, so it is right if it is right at every edge of every table.
_SETS = [*ucd.categories(ucd.NEWEST).values(), *ucd.properties().values(), *ucd.scripts().values()]
_POINTS = {edge - side for one in _SETS for edge in one.edges for side in (0, 1)}
EDGES = "".join(
    CharSet.from_ranges((p, p) for p in {*_POINTS, *range(0x250)} if 0 <= p < 0x110000) & SCALARS
)
BYTES = {bytes([byte]): byte for byte in range(256)}


def oniguruma(source, text, content="\u2400"):
    return normalizers.Replace(Regex(source), content).normalize_str(text)


def fancy_matches(source, texts):
    """Return what tiktoken's pattern keeps of each text, where each match ends in a marked byte."""
    encoding = tiktoken.Encoding("", pat_str=source, mergeable_ranks=BYTES, special_tokens={})
    return [encoding.decode(encoding.encode_ordinary(text)) for text in texts]


def kept(pattern, text):
    return "".join(text[start:end] for start, end in pattern.spans(text))


SHARED_CLASSES = [
    *r"\s \S \d \w [\w] \W \h . \p{L} \p{N} \p{P} \p{S} \p{M} \p{Z} \p{Cf} \p{Lu} \p{Lt}".split(),
    *r"\P{Ll} \p{Han} \p{Latin} \p{Katakana} \p{Alphabetic} \p{Emoji} \p{Letter} \p{Cn}".split(),
    *(f"[[:{name}:]]" for name in "alpha alnum punct upper lower space blank cntrl".split()),
    *(f"[[:{name}:]]" for name in "graph print digit xdigit word ^alpha".split()),
    *r"(?i:[a-z]) (?i:k) (?i:σ) (?i:[^a-z]) [\p{L}&&[^\p{Han}]] [^\r\n\p{L}\p{N}] []a-]".split(),
]


@checks("PAT-2", "PAT-3", "UNI-1")
@pytest.mark.parametrize("source", SHARED_CLASSES)
def test_a_class_has_the_members_that_it_has_in_each_engine(source):
    ours = Replace(Pattern(source), "").apply(EDGES)
    assert set(ours) ^ set(oniguruma(source, EDGES, "")) == set()
    (theirs,) = fancy_matches(source, [EDGES])
    assert set(kept(Pattern(source, "fancy_regex"), EDGES)) ^ set(theirs) == set()


def drawn(dialect, count):
    for seed in range(count):
        sketch = Sketch(Random(seed))
        try:
            yield Pattern(sketch.regex(), dialect), [sketch.text() for _ in range(12)]
        except UnsupportedError:
            continue


@checks("PAT-1", "PAT-4")
def test_drawn_patterns_match_where_oniguruma_does():
    cases = list(drawn("oniguruma", 120))
    assert len(cases) > 100
    for pattern, texts in cases:
        for text in texts:
            assert Replace(pattern, "\u2400").apply(text) == oniguruma(pattern.source, text), (
                pattern
            )


@checks("PAT-1", "PAT-4")
def test_drawn_patterns_match_what_fancy_regex_does_and_keep_it_when_translated():
    cases = [case for case in drawn("fancy_regex", 80) if not case[0].parsed.nullable]
    assert len(cases) > 40
    for pattern, texts in cases:
        assert [kept(pattern, text) for text in texts] == fancy_matches(pattern.source, texts)
        translated = to_oniguruma(pattern)
        for text in texts:
            assert Replace(pattern, "\u2400").apply(text) == oniguruma(translated, text), pattern


@checks("PAT-4")
@pytest.mark.parametrize(
    "source", ["a(?:(?=b)|c)?", r"(?s:a.)\pL", "a(?i)b|c", "(?:ab){2}+", "(?P<n>a)"]
)
def test_what_oniguruma_spells_otherwise_is_translated(source):
    pattern, text = Pattern(source, "fancy_regex"), "ababab aB C a\nb ac"
    assert Replace(pattern, "\u2400").apply(text) == oniguruma(to_oniguruma(pattern), text)


@checks("PAT-1", "PAT-4")
@pytest.mark.parametrize(
    "source",
    [
        *r"(a|b)\1 \R a\Z a$ ^a (?m:a.) a(?i)b|c \p{N}{1,3}+ a{2}?".split(),
        *r"a{,2} (?<n>a)b (?<=a|bb)c".split(),
        *("(?x) a b # note\n | c", "a(?#note)b", r"\u0061\x62", "a{", r"\p{^L}"),
        *(split_patterns.O200K, split_patterns.TEKKEN, split_patterns.CL100K),
    ],
)
def test_rarer_syntax_means_what_it_does_in_oniguruma(source):
    for text in ("aabbc aB C\r\na\n", "12345 a{ ab\na\n\n", "I'LL Go  \n x'ſ"):
        assert Replace(Pattern(source), "\u2400").apply(text) == oniguruma(source, text)


@checks("PAT-1", "LOAD-2")
@pytest.mark.parametrize(
    ("source", "words"),
    [
        (r"\X", r"the escape \X"),
        (r"\p{Klingon}", "the property 'Klingon'"),
        ("(?i:ss)", "as ß does to ss"),
        ("(a*)*", "a repeat of something that can match nothing"),
        ("(?(1)a)", "the group '(?('"),
        ("(a", "an unclosed group"),
        ("[a", "it ends too early"),
        ("(" * 60 + "a" + ")" * 60, "groups nest more than 50 deep"),
        ("(?:a{9999}){9999}", "repeat counts are too large"),
        (r"(a)\2", "this kind of back-reference"),
    ],
)
def test_a_pattern_that_is_not_reproduced_is_refused_when_it_is_read(source, words):
    with pytest.raises(UnsupportedError, match=re.escape(words)):
        Pattern(source)


@checks("PAT-1")
def test_a_runaway_pattern_is_stopped(monkeypatch):
    monkeypatch.setattr(engine, "BASE_SECONDS", 0.05)
    with pytest.raises(EncodeError, match="was stopped: it backtracks without end"):
        Pattern(r"(?:a|aa)+\b(?<=b)").spans("a" * 80)
