"""Every example of the spec, on the readable path, on the fast path and on the authority."""

import re

import pytest

from support import spec_answers, spec_files
from support.spec_answers import AUTHORITIES, IN_A_CHILD
from tokspec.impl.errors import LoadError
from tokspec.oracles.operations import Mode
from tokspec.spec import clauses


def examples(wanted):
    found = [
        pytest.param(example.body, format, id=f"{example.clause}/{example.name}/{format}")
        for clause in clauses().values()
        for example in clause.examples
        # Chats, folders, offsets and prepared inputs have tests of their own.
        if not example.body.keys() & {"config", "settings", *spec_files.BEYOND_IDS}
        for format in spec_files.formats_of(example.body)
        if wanted(example.body, format)
    ]
    return pytest.mark.parametrize(("body", "format"), found)


def questions(body, file, *, streams):
    """Return each mode and input that an example speaks of, with its answer."""

    def ids(tokens):
        return tokens and [file.ids[each] if isinstance(each, str) else each for each in tokens]

    times = body.get("repeat", 1)
    encode = Mode(
        parse_special=body.get("parse_special", True), add_special=body.get("add_special", False)
    )
    decode, stream = (
        Mode(op, skip_special=body.get("skip_special", False)) for op in ("decode", "stream")
    )
    encoded = [*body.get("tokens", {}).items(), *body.get("ids", {}).items()]
    found = [(encode, text * times, tokens and ids(tokens) * times) for text, tokens in encoded]
    found += [(decode, tuple(ids(tokens)), text) for tokens, text in body.get("decoded", [])]
    for tokens, chunks in body.get("chunks", []):
        found.append((decode, tuple(ids(tokens)), "".join(chunks)))
        found += [(stream, tuple(ids(tokens)), chunks)] * streams
    assert found
    return found


def misses(answer, asked):
    return [
        {"input": input[:40], "spec": expected, "got": got}
        for mode, input, expected in asked
        if (got := answer(mode, input)) != expected
    ]


@pytest.mark.parametrize("path", [spec_answers.readable, spec_answers.fast])
@examples(lambda body, format: "refused" not in body)
def test_the_reference_gives_the_answer(body, format, path, tmp_path):
    file = spec_files.write(body, format, tmp_path)
    assert misses(path(file), questions(body, file, streams=path is spec_answers.fast)) == []


@examples(lambda body, format: "refused" not in body)
def test_the_authority_gives_the_answer_unless_said_not_to(body, format, tmp_path):
    file = spec_files.write(body, format, tmp_path)
    with spec_answers.authority(file, format) as answer:
        missed = misses(answer, questions(body, file, streams=False))
    assert bool(missed) == (body.get("unlike") == AUTHORITIES[format]), missed


@examples(lambda body, format: "refused" in body)
def test_the_reference_refuses_the_file(body, format, tmp_path):
    with pytest.raises(LoadError, match=re.escape(body["refused"])):
        spec_answers.definition_of(spec_files.write(body, format, tmp_path))


@examples(lambda body, format: "refused" in body and format not in IN_A_CHILD)
def test_the_authority_refuses_the_file_unless_said_not_to(body, format, tmp_path):
    file = spec_files.write(body, format, tmp_path)
    try:
        with spec_answers.authority(file, format):
            loads = True
    except Exception:  # tokenizers raises nothing narrower
        loads = False
    assert loads == (body.get("unlike") == AUTHORITIES[format])
