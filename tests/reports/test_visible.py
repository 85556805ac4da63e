import sys

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from tokspec.reports.visible import glyph, inert, name, quote, quote_bytes

ANY_TEXT = st.text(st.characters(exclude_categories=()) | st.sampled_from("'\"\\ a"), max_size=6)
RUNS = st.lists(st.builds(lambda unit, times: unit * times, ANY_TEXT, st.integers(1, 40)))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("", "''"),
        ("é 日本 😀", "'é 日本 😀'"),
        ("it's", '"it\'s"'),
        ("'\"\\n\n", r"""'\'"\\n\n'"""),
        ("e\u0301", r"'e\u0301'"),
        ("\x00\x1b\x85\xa0\xad", r"'\x00\x1b\x85\xa0\xad'"),
        ("\u202e\u3000\u3164\u2800", r"'\u202e\u3000\u3164\u2800'"),
        ("\ud800\U000e0041", r"'\ud800\U000e0041'"),
        ("\u212a\u05d0\u1100\u1161\ufffd", r"'\u212a\u05d0\u1100\u1161\ufffd'"),
        ("a" * 15, "'aaaaaaaaaaaaaaa'"),
        ("a" * 100000, "'a' * 100000"),
        ("x" + " " * 33 + "y", "'x' + ' ' * 33 + 'y'"),
        ("\r\n" * 500, r"'\r\n' * 500"),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_quote(text, shown):
    assert quote(text) == shown


@given(RUNS.map("".join))
def test_a_quoted_text_is_python_for_that_text(text):
    assert eval(quote(text, limit=None), {"__builtins__": {}}) == text


def test_a_long_text_keeps_both_ends_and_says_what_is_left_out():
    text = "".join(map(str, range(1000)))
    assert quote(text, limit=10) == (
        "'0123456789' + ...2,856 more characters... + '992993994995996997998999'"
    )


def test_nothing_unseen_is_left_as_it_is():
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    unseen = r"\p{Default_Ignorable_Code_Point}\p{Bidi_Control}\p{White_Space}\p{Cc}\p{Cs}\p{NChar}"
    for char in regex.findall(f"[{unseen}]", everything):
        assert inert(char).isascii()
        assert inert(char).isprintable()
    assert all(glyph(char).isascii() for char in regex.findall(rf"[{unseen}\p{{M}}]", everything))


def test_inert_keeps_a_message_readable():
    assert inert("C:\\m 'हिन्दी'\nnext") == "C:\\m 'हिन्दी'\\nnext"


def test_partial_utf8_is_shown_as_bytes():
    assert [quote_bytes(data) for data in (b"\xe2\x82", b"\xe2\x82\xac")] == [r"b'\xe2\x82'", "'€'"]


def test_every_kind_of_character_has_a_name():
    assert [name(char) for char in "\n\x1f\x85\x90\xa0\ud800\ue000\uffff"] == [
        "LINE FEED",
        "UNIT SEPARATOR",
        "NEXT LINE",
        "(control)",
        "NO-BREAK SPACE",
        "(lone surrogate)",
        "(private use)",
        "(noncharacter)",
    ]
