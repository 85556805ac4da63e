"""Faults of `offsets` and `prepare` that are in no catalogue get true triggers."""

import pytest

from support.encoders import Port, checked, model
from support.planted import about_port
from tokspec.findings.outcomes import from_call
from tokspec.oracles.engine import answer
from tokspec.oracles.transport.in_process import open_factory


class EndsEarlyAfterHash(Port):
    def offsets(self, text, add_special=False):
        found = super().offsets(text, add_special)
        spans = [[start, end - (text[start:end] == "#")] for start, end in found.offsets]
        return {"ids": found.ids, "offsets": spans}


class OverpadsAPairOnTheLeft(Port):
    def prepare(self, text, second=None, **options):
        if second is not None and options["pad_to"] and options["padding_side"] == "left":
            options["pad_to"] += 1
        return super().prepare(text, second, **options)


class ClipsCharactersFirst(Port):
    def prepare(self, text, second=None, **options):
        return super().prepare(text[: 30 * (options["max_length"] or len(text))], second, **options)


@pytest.mark.parametrize(
    ("port", "sweep", "said"),
    [
        (EndsEarlyAfterHash, "offsets", ["has `#`", "ends a span 1 character too early"]),
        (
            OverpadsAPairOnTheLeft,
            "prepared inputs",
            ["two texts", "padding_side is left", "is at most pad_to", "1 id too many"],
        ),
    ],
)
def test_a_trigger_has_the_condition_and_calls_that_show_it(port, sweep, said, tmp_path):
    context = model(tmp_path)
    (finding,) = about_port(checked(context, port, [sweep]))
    trigger, engine = finding.trigger, open_factory(port, context.definition)

    def is_wrong(call):
        mode, input = from_call(call)
        return engine.ask(mode, [input])[0] != answer(context.reference, mode, input)

    assert trigger.description.startswith("Fails when ")
    assert [words for words in said if words not in trigger.description] == []
    assert len(trigger.examples) >= 2
    assert all(map(is_wrong, trigger.examples))
    assert trigger.near_misses
    assert not any(map(is_wrong, trigger.near_misses))


@pytest.mark.slow
def test_a_text_that_is_clipped_by_characters_before_it_is_encoded_is_a_fault(tmp_path):
    result = checked(model(tmp_path), ClipsCharactersFirst, ["prepared inputs"])
    assert (result.verdict, {one.stage for one in about_port(result)}) == ("fail", {"prepare"})
