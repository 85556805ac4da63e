from dataclasses import replace

import pytest

from support import checks
from support.planted import builtin_context, with_faults
from tokspec.impl.stages.decoders import Fuse
from tokspec.properties import file_checks, round_trip
from tokspec.properties.generated import generate
from tokspec.properties.invariants import PROPERTIES
from tokspec.properties.model_context import ModelContext

pytestmark = checks("PROP-1")


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("bytes.gguf", "exactly"),
        ("spm.json", "but for leading spaces"),
        ("unigram.model", "but for spaces"),
        ("wordpiece.json", "but for spaces"),
    ],
)
def test_each_pipeline_states_its_precondition(name, how):
    assert round_trip.promise(builtin_context(name)) == how


def test_nothing_is_promised_of_a_decoder_that_does_not_undo_the_encoder():
    definition = replace(builtin_context().definition, decoders=(Fuse(" "),))
    assert round_trip.promise(ModelContext(definition)) is None


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("bytes.json", "any\0 text 🦙 Ġ", []),
        ("spm.json", "a▁b", ["notation-in-text"]),
        ("wordpiece.json", "The", ["normalizer-rewrites"]),
        ("wordpiece.json", "a  b", ["spacing-not-kept"]),
        ("wordpiece.json", "\ua4d2", ["no-token-for-character"]),
    ],
)
def test_a_loss_by_design_is_named(name, text, said):
    assert file_checks.about(builtin_context(name), text) == said


@pytest.mark.parametrize("name", ["bytes.json", "spm.json"])
def test_a_port_that_loses_text_breaks_the_property(name):
    context = builtin_context(name)
    violations = PROPERTIES["round-trip"].violations
    assert list(violations(context, with_faults(context), "a , b")) == []
    assert len(list(violations(context, with_faults(context, ("spaces-tidied", "")), "a , b"))) == 1


@pytest.mark.parametrize("seed", [28, 129, 140, 189, 378, 536])
def test_a_file_that_breaks_its_promise_gets_a_note_and_no_fault(seed, tmp_path):
    generated = generate(seed)
    context = ModelContext(generated.load(tmp_path))
    said = {name for text in generated.texts for name in file_checks.about(context, text)}
    assert "file-does-not-round-trip" in said
    assert said.isdisjoint(PROPERTIES)
