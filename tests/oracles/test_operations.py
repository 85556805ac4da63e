"""Modes, and the records of calls that name them."""

import pytest

from tokspec import UsageError
from tokspec.findings.outcomes import from_call, to_call
from tokspec.oracles import operations
from tokspec.oracles.operations import Mode
from tokspec.reports.records import Call


def test_a_mode_needs_its_operation_and_each_option_that_is_not_the_default():
    assert Mode(parse_special=False).needs == {"encode", "plain"}
    assert Mode("stream", skip_special=True).needs == {"stream", "skip_special"}
    assert Mode("decode", skip_special=False) == Mode("decode") != Mode("stream")


def test_a_wrong_stream_is_first_tried_as_plain_decoding():
    plainer = [operations.DECODE, operations.DECODE_SKIPPING, operations.STREAM]
    assert operations.STREAM_SKIPPING.plainer() == plainer
    assert operations.ENCODE.plainer() == []


@pytest.mark.parametrize("mode", operations.every_mode(), ids=repr)
def test_a_call_gives_back_its_question(mode):
    (input,) = mode.operation.from_texts(["ab"], [[1, 2]])
    assert from_call(to_call(mode, input)) == (mode, input)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (Call("translate", text="a"), "'translate' is not an operation"),
        (Call("chat", text="a"), 'a chat is an object with "messages"'),
        (Call("decode", {"skip": True}, ids=(1,)), "decode has no option 'skip'"),
        (Call("encode", {"add_special": "false"}, text="a"), 'add_special cannot be "false"'),
        (Call("encode", {"parse_special": None}, text="a"), "parse_special cannot be null"),
        (Call("decode", text="a"), "decode takes ids"),
        (Call("encode", ids=(1,)), "encode takes a text"),
        (Call("encode", text="\ud800"), "lone surrogate"),
    ],
)
def test_a_wrong_call_is_refused(call, complaint):
    with pytest.raises(UsageError, match=complaint):
        from_call(call)


def test_a_call_may_name_the_options_of_the_other_direction():
    options = {"parse_special": True, "add_special": False, "skip_special": True}
    assert from_call(Call("decode", options, ids=(1,))) == (operations.DECODE_SKIPPING, (1,))
    assert from_call(Call("encode", options, text="a")) == (operations.ENCODE, "a")
