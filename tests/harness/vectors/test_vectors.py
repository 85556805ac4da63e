"""Vectors are right, catch the catalogue, fail no correct port, and are the same each time."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from tokenizers import Tokenizer

from support import encoders, library, real
from support.commands import slow
from tokspec import corpora, corpus
from tokspec.impl.unicode import ucd
from tokspec.loading import read_model
from tokspec.oracles import unicode_versions
from tokspec.oracles.engine import LocalEngine
from tokspec.oracles.operations import ENCODE, ENCODING_OPERATIONS, Mode
from tokspec.oracles.operations.encodings import Prepare, Texts
from tokspec.oracles.variation import apply_variations
from tokspec.properties.cases import predict
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.faults.planting import plants
from tokspec.properties.model_context import ModelContext
from tokspec.vectors import choosing, writing
from tokspec.vectors.confirming import Confirmer


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @cache
    def export(model):
        context = ModelContext(read_model(model))
        path = tmp_path_factory.mktemp("vectors") / "vectors.jsonl"
        writing.export(context.definition, path)
        header, *cases = map(json.loads, path.read_text("ascii").splitlines())
        return context, header, cases

    return export


def fails(tokenizer, case):
    """Say whether a port's own test of one case would fail."""
    ids, decoded = tuple(case["ids"]), case["decoded"]
    asserted = [
        (Mode(**case["options"]), case["text"], case["ids"]),
        (Mode("decode"), ids, decoded),
        (Mode("decode", skip_special=True), ids, case["decoded_skip_special"]),
        (Mode("stream"), ids, None if decoded is None or decoded.endswith("\ufffd") else decoded),
    ]
    if "offsets" in case:
        mode = Mode("offsets", add_special=case["options"]["add_special"])
        asserted.append((mode, case["text"], {"ids": case["ids"], "offsets": case["offsets"]}))
    for call in case.get("prepare", ()):
        right = {name: call[name] for name in Prepare.fields}
        asserted.append((Mode("prepare", **call["options"]), Texts(*call["texts"]), right))
    return any(right is not None and predict(tokenizer, *ask) != right for *ask, right in asserted)


def model_named(name):
    if name != "builtin:bytes.json":
        slow()
    return name if name.startswith("builtin:") else str(real(name))


MODELS = ["builtin:bytes.json", "builtin:wordpiece.json", "qwen2/vocab.gguf"]


@pytest.mark.parametrize("name", MODELS)
def test_the_cases_catch_every_fault_that_a_short_text_shows(exported, name):
    slow()
    context, header, cases = exported(model_named(name))
    assert 200 <= len(cases) == header["cases"] <= 500
    escaped, planted = set(), 0
    for fault in (fault for fault in CATALOGUE.values() if not fault.allowed):
        for plant in plants(context, fault.id, most=99):
            mode, input = plant.example
            if mode.gives_encoding:  # which have a test of their own
                continue
            text = input if isinstance(input, str) else context.reference.decode(input)
            from_text = mode.op == "encode" or tuple(context.ids(text)) == input
            if from_text and len(text) <= choosing.LONGEST_SHORT:
                planted, faulty = planted + 1, plant.tokenizer(context)
                if not any(fails(faulty, case) for case in cases):
                    escaped.add(fault.id)
                    right = predict(context.reference, mode, input)
                    assert Confirmer(context, {}).is_open(mode, input, right), plant
    assert planted > 80
    assert escaped <= set(header["misses"])
    assert len(header["misses"]) <= 1


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_no_port_that_the_spec_allows_fails_a_case(exported, name):
    context, _, cases = exported(model_named(name))
    allowed = [unicode_versions.unicode_version(version) for version in ucd.VERSIONS]
    faults = [fault for fault in CATALOGUE.values() if fault.allowed]
    allowed += [fault.variation(params) for fault in faults for params in fault.instances(context)]
    for variation in allowed:
        port = apply_variations(context.definition, [variation])
        assert [case for case in cases if fails(port, case)] == [], variation


@pytest.mark.slow
def test_the_answers_are_those_of_the_library(exported):
    context, header, cases = exported("builtin:bytes.json")
    authority = Tokenizer.from_file(str(corpora.builtin("bytes.json")))
    for case in cases:
        authority.encode_special_tokens = not case["options"]["parse_special"]
        add = case["options"]["add_special"]
        assert authority.encode(case["text"], add_special_tokens=add).ids == case["ids"]
        assert authority.decode(case["ids"], skip_special_tokens=False) == case["decoded"]
    assert len({case["id"] for case in cases}) == len(cases)
    assert (header["schema"], header["model"]["sha256"]) == (1, context.definition.source.sha256)
    version = library("tokenizers").__version__
    assert header["oracles"][0] == {"name": "tokenizers", "version": version, "reads": "native"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_offsets_and_prepared_inputs_are_the_librarys_and_catch_their_faults(
    exported, kind, tmp_path
):
    path = encoders.model(tmp_path, kind).definition.source.path
    context, _, cases = exported(str(path))
    pad_token = context.definition.tokens[context.definition.pad_id]
    port = encoders.Port(str(path), {"pad_token": pad_token})
    spans, calls = ([case for case in cases if op in case] for op in ("offsets", "prepare"))
    requests = [call for case in calls for call in case["prepare"]]
    assert min(len(spans), len(requests)) >= 20
    for case in spans:
        given = port.offsets(case["text"], case["options"]["add_special"])
        assert [*map(list, given.offsets)] == case["offsets"]
    for call in requests:
        given = port.prepare(*call["texts"], **call["options"])
        assert all(getattr(given, name) == call[name] for name in Prepare.fields)
    for fault in (one for one in CATALOGUE.values() if one.stage in ENCODING_OPERATIONS):
        for plant in plants(context, fault.id, most=99):
            if len(plant.example[1]) <= choosing.LONGEST_SHORT:
                faulty = plant.tokenizer(context)
                assert any(fails(faulty, case) for case in spans + calls) != fault.allowed, plant


def test_an_answer_is_left_out_unless_an_oracle_confirms_it_and_none_disputes_it():
    context = ModelContext(read_model("builtin:bytes.json"))
    right = LocalEngine(context.reference, "right")
    wrong = apply_variations(context.definition, [CATALOGUE["nul-ends-text"].variation()])
    confirmer = Confirmer(context, {"right": right, "wrong": LocalEngine(wrong, "wrong")})
    found = confirmer.vectors(ENCODE, ["a", "a\0b", "\u1c89's"])
    assert [(one.text, one.confirmed_by) for one in found] == [("a", ("right", "wrong"))]
    assert confirmer.dispute[0] == "wrong"


def test_an_oracle_that_only_encodes_confirms_no_decoded_text(tokspec, monkeypatch):
    monkeypatch.setattr(choosing, "CATALOGUE", {"nul-ends-text": CATALOGUE["nul-ends-text"]})
    ran = tokspec("vectors", "tokenizer.json", "--oracle", "py:port:Port", "--profile", "quick")
    _, *cases = map(json.loads, Path("tokspec-out/vectors.jsonl").read_text().splitlines())
    assert (ran.status, {case["decoded"] for case in cases}) == (0, {None})
    assert {tuple(case["options"].values()) for case in cases} == {(True, False)}
    assert "<think>é" in {case["text"] for case in cases}
    before = sorted(os.listdir())
    ran = tokspec("vectors", "tokenizer.json", "--oracle", "py:port:Port", "-o", "v.inp")
    assert (ran.status, "confirmed no answer" in ran.err, sorted(os.listdir())) == (2, True, before)


def test_llama_cpp_files_hold_plain_text_and_its_ids(tokspec, monkeypatch):
    monkeypatch.setattr(choosing, "CATALOGUE", {"nul-ends-text": CATALOGUE["nul-ends-text"]})
    own = ["a\r\n<|im_end|>\n", "x\n__ggml_vocab_test__\ny"]
    Path("mine.jsonl").write_text("\n".join(map(json.dumps, own)))
    ran = tokspec("vectors", "tokenizer.json", "-o", "v.gguf.inp", "--corpus", "mine.jsonl")
    texts = list(corpus.documents(["v.gguf.inp"]))
    assert (ran.status, own[0] in texts, "x" in texts) == (0, True, False)
    authority = Tokenizer.from_file("tokenizer.json")
    authority.encode_special_tokens = True
    lists = (authority.encode(text, add_special_tokens=False).ids for text in texts)
    assert Path("v.gguf.out").read_text() == "".join(
        "".join(f" {id}" for id in ids) + "\n" for ids in lists
    )


def test_the_model_is_never_overwritten(tokspec):
    before = Path("tokenizer.json").read_bytes()
    assert tokspec("vectors", "tokenizer.json", "-o", "tokenizer.json").status == 2
    assert Path("tokenizer.json").read_bytes() == before


def test_another_process_writes_the_same_cases(exported, tmp_path):
    slow()
    _, header, cases = exported("builtin:bytes.json")
    command = [sys.executable, "-m", "tokspec", "vectors", "builtin:bytes.json", "-o", "v.jsonl"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "7"}, check=True)
    lines = (tmp_path / "v.jsonl").read_text().splitlines()
    assert lines == [json.dumps(record) for record in (header, *cases)]
