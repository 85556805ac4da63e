import pytest

from tokspec.properties.diagnosis.shrinking import COSTLY, Effort, shrink


def each(predicate, asked=None):
    def fails(inputs):
        if asked is not None:
            asked.extend(inputs)
        return [predicate(input) for input in inputs]

    return fails


@pytest.mark.parametrize(
    ("text", "predicate", "smallest"),
    [
        ("some\0text", lambda t: "\0" in t, "\0"),
        ("x" * 5000 + "<think>" + "y" * 9000, lambda t: "<think>" in t, "<think>"),
        ("Wq, 7 then é", lambda t: any(c.isdigit() for c in t) and "é" in t, "1é"),
        ("word " * 3000, lambda t: len(t) > 4096, "a " * 2048 + "a"),
        ("word " * 300, lambda t: len(t) > 512, "a" * 513),
        ("anything", lambda t: True, ""),
    ],
    ids=["one character", "a needle", "two apart", "a great length", "a length", "everything"],
)
def test_text_shrinks_to_the_smallest_plain_one(text, predicate, smallest):
    assert shrink(text, each(predicate)) == smallest


def test_ids_shrink_too():
    assert shrink(tuple(range(500)), each(lambda ids: 7 in ids and 300 in ids)) == (7, 300)


def test_effort_is_bounded_and_the_result_still_fails():
    text, asked = "".join(map(chr, range(0x4E00, 0x9000))), []
    small = shrink(text, each(lambda t: len(set(t)) > 9000, asked), Effort(size=100_000))
    assert len(set(small)) > 9000
    assert sum(map(len, asked)) < 100_000 + 2 * len(text)


def test_a_costly_failure_on_one_character_is_provoked_once():
    asked = []
    assert (
        shrink("a long line with \x7f in it", each(lambda t: "\x7f" in t, asked), COSTLY) == "\x7f"
    )
    assert sum("\x7f" in text for text in asked) == 1
