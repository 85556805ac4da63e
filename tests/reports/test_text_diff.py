from hypothesis import given
from hypothesis import strategies as st

from tokspec.reports.text_diff import spans

TEXTS = st.lists(st.sampled_from(["<s>", "user", "\n", " ", "a", "<", "é"]), max_size=30).map(
    "".join
)


def marked(left, right):
    return [[span.head for span in side if span.differs] for side in spans(left, right)]


def test_only_the_words_that_differ_are_marked():
    assert marked('{"a": 1e-07} and <s>', '{"a": 1e-7} and </s>') == [["07", "<s>"], ["7", "</s>"]]


def test_what_one_text_lacks_is_an_empty_span():
    assert marked("<s><s>user", "<s>user") == [["<s>"], [""]]


def test_a_space_shared_by_chance_does_not_split_a_mark():
    assert marked("<s>one two</s>", "<s>three four</s>") == [["one two"], ["three four"]]


def test_long_texts_are_cut_to_the_ends_of_their_spans():
    left, right = spans("a " * 50_000 + "b " * 50_000, "a " * 50_000 + "c " * 50_000)
    assert [span.differs for span in right] == [False, True, False]
    assert sum(len(span.head + span.tail) for span in left) < 1000
    assert sum(len(span.head + span.tail) + span.omitted for span in left) == 200_000


@given(TEXTS, TEXTS)
def test_the_spans_make_up_each_text_and_those_not_marked_are_shared(left, right):
    sides = spans(left, right)
    assert ["".join(span.head for span in side) for side in sides] == [left, right]
    assert all(one.differs == (one.head != other.head) for one, other in zip(*sides, strict=True))
