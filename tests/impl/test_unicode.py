"""The pinned tables against each release of tokenizers, on every assigned character."""

import json
import subprocess
import unicodedata
from functools import cache

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from support import checks, hf1_python
from support.documents import define, theirs
from tokspec.impl.stages.byte_table import ALPHABET
from tokspec.impl.tokenizer import Tokenizer
from tokspec.impl.unicode import forms, ucd
from tokspec.impl.unicode.charset import SCALARS, CharSet
from tokspec.impl.unicode.graphemes import graphemes

BERT = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": True}
COMPONENTS = [
    *(
        {"normalizer": {"type": kind}}
        for kind in (*forms.FORMS, "Lowercase", "StripAccents", "Nmt")
    ),
    {"normalizer": {"type": "BertNormalizer", **BERT}},
    *(
        {"pre_tokenizer": {"type": kind}}
        for kind in ("Whitespace", "WhitespaceSplit", "BertPreTokenizer", "UnicodeScripts")
    ),
    {"pre_tokenizer": {"type": "Punctuation", "behavior": "Isolated"}},
    {"pre_tokenizer": {"type": "Punctuation", "behavior": "Contiguous"}},
    {"pre_tokenizer": {"type": "Digits", "individual_digits": True}},
]
ENCODE = """
import json, sys, tokenizers
document, texts = json.load(sys.stdin)
tokenizer = tokenizers.Tokenizer.from_str(json.dumps(document)).compile()
json.dump([tokenizer.encode(text).ids for text in texts], sys.stdout)
"""


@cache
def sweep():
    """Each character between a letter and a mark, but of uniform blocks only the two ends."""
    uniform = ucd.category("Co Cn", ucd.NEWEST) | ucd.properties()["Unified_Ideograph"]
    uniform |= CharSet.parse("AC20-D7A0 17000-18CFF 13000-143FF 20000-3FFFF")
    ends = CharSet.of(chr(point) for span in uniform.ranges() for point in span)
    return [f"a{c}\u0334" for c in SCALARS - uniform | ends & SCALARS]


def probe(version, component):
    """Return a tokenizer whose ids show the text, and whether a piece ends after an `a`."""
    tokens = [*ALPHABET, *("a" + letter for letter in ALPHABET)]
    model = {
        "type": "BPE",
        "vocab": {token: id for id, token in enumerate(tokens)},
        "merges": [["a", letter] for letter in ALPHABET],
    }
    if version == "2.0":
        return {"version": version, "model": model | {"byte_level": True}, **component}
    spell = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": True,
        "use_regex": False,
    }
    steps = [*filter(None, [component.get("pre_tokenizer")]), spell]
    return component | {
        "model": model,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
    }


@checks("UNI-1", "NORM-1", "NORM-2", "NORM-3", "NORM-7", "NORM-8", "SPLIT-3", "SPLIT-4")
@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize(
    "component", COMPONENTS, ids=lambda c: "-".join(map(str, next(iter(c.values())).values()))
)
@pytest.mark.slow
def test_each_table_is_of_the_unicode_version_that_its_authority_has(version, component):
    document, size = probe(version, component), 64
    texts = ["".join(sweep()[at : at + size]) for at in range(0, len(sweep()), size)]
    if version == "1.0":
        expected = [encoding.ids for encoding in theirs(document).encode_batch_fast(texts)]
    else:
        work = json.dumps([document, texts]).encode()
        expected = json.loads(subprocess.check_output([hf1_python(), "-c", ENCODE], input=work))
    tokenizer = Tokenizer(define(document))
    differing = [t for t, ids in zip(texts, expected, strict=True) if tokenizer.encode(t) != ids]
    assert [f"U+{ord(text[1]):04X} and after" for text in differing] == []


MARKED = st.text(
    "aeAq\u0301\u0323\u0334\u0345\u0f73\u1100\u1161\u11a8각éṩﬁÅｶﾞ\u0958\u07fd", max_size=8
)


@checks("NORM-1")
@given(st.sampled_from(forms.FORMS), MARKED)
def test_our_own_algorithm_agrees_with_the_standard_library(form, text):
    assert forms.normalize_by_tables(form, text, "14.0") == unicodedata.normalize(form, text)


@checks("NORM-1", "UNI-1")
@given(st.sampled_from(forms.FORMS), MARKED, st.sampled_from(["9.0", "17.0"]), st.booleans())
def test_the_short_cuts_agree_with_the_algorithm(form, text, version, long):
    text += "\u0301\u0334" * (128 if long else 127)
    assert forms.normalize(form, text, version) == forms.normalize_by_tables(form, text, version)


# The virama keeps its consonant: what joins to one that has none depends on the Unicode version.
CLUSTER_PARTS = [*"a \r\n\u0301\u200d\u0600\u0903\u1100\u1161\u11a8가각🇫🇷👩🏽क", "क\u094d"]


@checks("NORM-9")
@given(st.lists(st.sampled_from(CLUSTER_PARTS), max_size=8).map("".join))
def test_grapheme_clusters_are_those_of_another_implementation(text):
    assert graphemes(text) == regex.findall(r"\X", text)


@checks("UNI-1")
def test_each_character_keeps_its_age():
    ages = {"a": "1.1", "🦙": "11.0", "\u061d": "14.0", "\u1c89": "16.0", "\U000e0080": None}
    assert {character: ucd.age(character) for character in ages} == ages
    assert [len(ucd.category("L", v)) for v in ("14.0", "15.1", "16.0")] == [131756, 136726, 141028]


POINTS = [*range(8), *range(0x10000, 0x10018), 0x10FFFF]


@given(*[st.sets(st.sampled_from(list(map(chr, POINTS))))] * 2)
def test_character_sets_behave_as_sets(a, b):
    left, right = CharSet.of(a), CharSet.of(b)
    assert (set(left | right), set(left & right), set(left - right)) == (a | b, a & b, a - b)
    assert (~left & right, ~left | right) == (CharSet.of(b - a), ~CharSet.of(a - b))
    assert set(left.scanner.findall("".join(map(chr, POINTS)))) == a
