from hypothesis import given
from hypothesis import strategies as st

from support.results import tokens
from tokspec.reports.alignment import align, first_token_difference, window
from tokspec.reports.records import Outcome

VOCABULARY = tokens(*enumerate(["a", "b", "aa", "ab", "aab", "", b"\xe2"]), (0, "other"))
STREAMS = st.lists(st.sampled_from(VOCABULARY), max_size=7)


def shape(row):
    return [(cell.token and cell.token.id, cell.span, cell.differs) for cell in row.cells]


def test_tokens_span_the_bytes_that_they_stand_for():
    upper, lower = align(
        tokens((9, "x"), (1, "aa"), (0, "a"), (8, "y")),
        tokens((9, "x"), (0, "a"), (1, "aa"), (8, "y")),
    )
    assert shape(upper) == [(9, 1, False), (1, 2, True), (0, 1, True), (8, 1, False)]
    assert shape(lower) == [(9, 1, False), (0, 1, True), (1, 2, True), (8, 1, False)]
    assert upper.columns == lower.columns == [b"x", b"a", b"a", b"a", b"y"]


def test_the_streams_meet_again_after_an_extra_token():
    upper, lower = align(tokens((5, "hi")), tokens((1, "<s>"), (5, "hi")))
    assert shape(upper) == [(None, 1, True), (5, 1, False)]
    assert shape(lower) == [(1, 1, True), (5, 1, False)]


@given(STREAMS, STREAMS)
def test_an_alignment_loses_nothing_and_marks_the_first_difference(left, right):
    rows = align(left, right)
    assert len(rows[0].columns) == len(rows[1].columns)
    for row, side in zip(rows, (left, right), strict=True):
        assert [cell.token for cell in row.cells if cell.token] == side
        assert sum(cell.span for cell in row.cells) == len(row.columns)
        assert b"".join(row.columns).hex() == "".join(token.hex for token in side)
        firsts = [at for at, cell in enumerate(row.cells) if cell.first]
        assert len(firsts) == (left != right)
        for at in firsts:
            assert row.cells[at].differs
            assert left[:at] == right[:at]
            assert left[: at + 1] != right[: at + 1]


def test_an_answer_that_stops_short_differs_where_it_stops():
    whole = tokens((1, "a"), (2, "b"))
    assert first_token_difference(Outcome("x", whole), Outcome("y", whole[:1])) == 1
    assert first_token_difference(Outcome("x", whole), Outcome("y", whole)) is None


def test_a_window_counts_what_was_never_recorded():
    part = Outcome("x", tokens(*[(at, "a") for at in range(50)]), 1000, total_tokens=5000)
    shown = window(part, 20, before=3, width=10)
    assert (shown.before, shown.tokens[0].id, shown.after) == (1017, 17, 3973)
