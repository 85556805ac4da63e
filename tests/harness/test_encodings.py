"""`offsets`, `prepare` and the model's own limits, on engines that wrap tokenizers."""

import json
from contextlib import closing
from types import SimpleNamespace

import pytest

from support import HUB_MODELS, JSON_FILES, checks, encoders, library, model_path
from support.adapters import python_adapter
from support.encoders import OWN_SWEEPS, Port, checked, model, padding, truncation
from support.engines import conforms
from support.planted import about_port, builtin_context, causes, runner_for
from tokspec.loading import read_model
from tokspec.oracles.engine import EngineError
from tokspec.oracles.operations import OFFSETS, PREPARE
from tokspec.oracles.operations.encodings import Texts
from tokspec.oracles.registry import open_engine
from tokspec.oracles.smoke import Smoke
from tokspec.oracles.transport import protocol
from tokspec.oracles.transport.in_process import open_factory
from tokspec.properties.inputs.sweeps import SWEEPS
from tokspec.properties.model_context import ModelContext
from tokspec.reports import evidence, html, markdown, storage
from tokspec.runner import check_run
from tokspec.runner.job import Job
from tokspec.runner.replay import replay

slow = pytest.mark.slow
ENCODINGS = {"byte": ("utf-8", 1), "utf16": ("utf-16-le", 2), "char": ("utf-32-le", 4)}


def counting(unit, stated):
    encoding, width = ENCODINGS[unit]

    class Counting(Port):
        offset_unit = stated

        def offsets(self, text, add_special=False):
            found = super().offsets(text, add_special)
            spans = [[len(text[:at].encode(encoding)) // width for at in s] for s in found.offsets]
            return {"ids": found.ids, "offsets": spans, "tokens": found.tokens}

    return Counting


class PadsWithZero(Port):
    def __init__(self, path, roles):
        super().__init__(path, roles)
        self.pad_id = 0


@pytest.fixture
def bert(tmp_path):
    return model(tmp_path)


def assert_passes(result, *notes):
    assert (result.verdict, causes(result)) == ("pass", {*notes})


@checks("OFF-1")
def test_offsets_that_count_bytes_fail_until_the_unit_is_stated(bert):
    result = checked(bert, counting("byte", "char"), ["offsets"])
    (finding,) = about_port(result)
    assert finding.cause.params == ({"counted": "byte", "stated": "char"},)
    assert (finding.stage, len(finding.text), finding.expected.offsets) == ("offsets", 1, ((0, 1),))
    assert finding.actual.offsets == ((0, len(finding.text.encode())),)
    assert "spans lie inside the text" in finding.summary
    assert "first difference: token 0, in offsets" in markdown.render(result)
    assert "Spans over the text" in html.render(result)
    (stored,) = about_port(storage.from_json(storage.to_json(result)))
    for stated, status in (("char", "still failing"), ("byte", "fixed")):
        engine = open_factory(counting("byte", stated), bert.definition)
        assert replay(bert, engine, stored).status == status


@slow
@pytest.mark.parametrize("unit", ["byte", "utf16"])
def test_an_engine_passes_in_the_unit_that_it_states(unit, tmp_path):
    assert_passes(checked(model(tmp_path, "roberta"), counting(unit, unit), ["offsets"]))


def test_a_position_inside_a_character_is_not_rounded(bert):
    def port(path):
        def offsets(text, add_special=False):
            return {"ids": [1, 2], "offsets": [(0, 1), (2, 9)]}

        return SimpleNamespace(offsets=offsets, offset_unit="byte")

    engine = open_factory(port, bert.definition)
    assert engine.info.can == {"offsets", "add_special"}
    assert engine.ask(OFFSETS, ["éa"]) == [{"ids": [1, 2], "offsets": [[0, 0.5], [1, 8]]}]
    with pytest.raises(EngineError, match='"offset_unit" is "bytes"; give one of char, byte'):
        open_factory(counting("byte", "bytes"), bert.definition)


@checks("PREP-5")
def test_padding_with_zero_fails_and_the_files_pad_id_passes(bert):
    result = checked(bert, PadsWithZero, ["prepared inputs"])
    (finding,) = about_port(result)
    assert (finding.cause.id, finding.cause.params) == ("wrong-pad-id", ({"id": 0, "stated": 4},))
    assert (finding.call.input, finding.call.options["pad_to"]) == ([""], 3)
    assert "attention_mask: 1 1 0" in evidence.plain_report(result, finding)
    assert "The lists of each answer" in html.render(result)
    assert replay(bert, open_factory(Port, bert.definition), finding).status == "fixed"
    assert_passes(checked(bert, Port, ["prepared inputs"]))


def fitting(limit=None, pad_id=None):
    class Fitting(Port):
        def __init__(self, path, roles):
            super().__init__(path, roles)
            if limit:
                self.plain.enable_truncation(limit)
            if pad_id is not None:
                self.plain.enable_padding(pad_id=pad_id, length=32)

    return Fitting


@checks("PREP-6")
@slow
@pytest.mark.parametrize("limit", [128, 256, 512])
def test_only_a_cut_at_the_files_length_or_the_models_limit_is_allowed(limit, tmp_path):
    settings = {
        "tokenizer_config.json": {"model_max_length": 512},
        "sentence_bert_config.json": {"max_seq_length": 256},
    }
    context = model(tmp_path, settings=settings, truncation=truncation(128))
    result = checked(context, fitting(limit), ["exact sizes", "documents"])
    if limit < 512:
        assert_passes(result, "own-limits-applied")
        return
    (finding,) = about_port(result)
    assert (finding.severity, finding.cause.id) == ("fault", "ids-truncated")
    assert "cuts at 512 ids, and the model's limit is 256 (max_seq_length" in finding.summary


@slow
def test_encode_may_pad_as_the_file_says_but_not_with_another_id(tmp_path):
    context = model(tmp_path, padding=padding("[MASK]", 4, 32), truncation=truncation(32))
    assert_passes(checked(context, fitting(32, 4), ["hazards", "offsets"]), "own-limits-applied")
    (finding,) = about_port(checked(context, fitting(32, 0), ["hazards", "offsets"]))
    assert finding.cause.detail == "it pads with 0, and the model's pad id is 4"


@slow
def test_an_allowed_cut_does_not_hide_wrong_spans(tmp_path):
    class Both(counting("byte", "char"), fitting(32, 4)):
        pass

    context = model(tmp_path, padding=padding("[MASK]", 4, 32), truncation=truncation(32))
    result = checked(context, Both, ["hazards", "offsets"])
    assert causes(result) == {"own-limits-applied", "offsets-in-another-unit"}


@slow
def test_a_fault_of_encode_that_shows_in_both_is_one_finding(bert):
    class KeepsCase(Port):
        def __init__(self, path, roles):
            super().__init__(path, roles)
            for tokenizer in (self.plain, self.fitting):
                tokenizer.normalizer.lowercase, tokenizer.normalizer.strip_accents = False, True

    (finding,) = about_port(checked(bert, KeepsCase))
    assert (finding.call.op, finding.stage) == ("encode", "normalize")


@slow
def test_settings_that_last_from_prepare_into_encode_are_a_fault(bert):
    class OneTokenizer(Port):
        def __init__(self, path, roles):
            super().__init__(path, roles)
            self.plain = self.fitting

    found = about_port(checked(bert, OneTokenizer, ["prepared inputs"]))
    assert found
    assert all(one.severity == "fault" and one.call.op != "prepare" for one in found)


def test_what_the_model_does_not_state_is_not_asked():
    asked, context = [], builtin_context("spm.model")

    class Own:
        def __init__(self, path):
            self.encode = context.reference.encode

        def offsets(self, text, add_special=False):
            ids = self.encode(text, True, add_special)
            return {"ids": ids, "offsets": [(0, len(text))] * len(ids)}

        def prepare(self, text, second=None, **options):
            asked.append((second, options["pad_to"]))
            return context.reference.prepare(text, second, **options)

    result = checked(context, Own)
    assert_passes(result)
    assert {*asked} == {(None, None)}
    said = " ".join(result.not_checked)
    assert all(gap in said for gap in ("exact spans", "no pair template", "no pad token"))


@slow
def test_spans_outside_the_text_are_a_fault_in_any_format():
    context = builtin_context("spm.model")

    def offsets(text, add_special=False):
        ids = context.reference.encode(text, True, add_special)
        return {"ids": ids, "offsets": [(0, len(text.encode()))] * len(ids)}

    (finding,) = about_port(checked(context, lambda path: SimpleNamespace(offsets=offsets)))
    assert "spans lie inside the text" in finding.summary


@slow
def test_an_engine_that_reads_one_file_is_not_blamed_for_the_folders_trimming(tmp_path):
    names = {f"{role}_token": "<|im_start|>" for role in ("bos", "cls", "unk", "mask")}
    names |= {"eos_token": "<|im_end|>", "sep_token": "<|im_end|>", "pad_token": "<|endoftext|>"}
    config = {"tokenizer_class": "RobertaTokenizer", "trim_offsets": False, **names}
    context = model(tmp_path, "roberta", {"tokenizer_config.json": config})
    assert not context.definition.trims
    assert_passes(checked(context, Port), "follows-the-file")


def test_an_unrelated_attribute_is_not_an_operation(bert):
    class Released:
        offset_unit = 7

        def __init__(self, path):
            self.encode = lambda text: [1]

        def prepare(self, text): ...

        @property
        def offsets(self):
            raise RuntimeError("nothing was encoded yet")

    assert open_factory(Released, bert.definition).info.can == {"encode"}


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"ids": [1]}, "not an object with ids, offsets"),
        ({"ids": [1], "offsets": [0, 1]}, "answered 0 in offsets"),
        ({"ids": [1], "offsets": [[0, 0.5]]}, "not [start, end]"),
        ({"ids": ["a"], "offsets": [[0, 1]]}, "integer ids"),
    ],
)
def test_a_reply_in_another_shape_is_malformed(given, complaint):
    (failure,) = protocol.answers({"encodings": [given]}, OFFSETS, ["a"])
    assert (failure.kind, complaint in failure.message) == ("malformed", True)
    assert not conforms({"encodings": [given]}, "reply")


def test_requests_have_the_protocols_form():
    request = protocol.request(PREPARE.changed(max_length=16), [Texts("a", "b"), Texts("c")])
    assert json.dumps(request) == (
        '{"op": "prepare", "inputs": [["a", "b"], ["c"]], "max_length": 16, "truncation": '
        '"longest_first", "truncation_side": "right", "pad_to": null, "padding_side": "right"}'
    )
    assert conforms(request, "request")


def test_smoke_names_the_unit_and_tries_padding(bert):
    def verdicts(port):
        checks = Smoke(open_factory(port, bert.definition), bert.definition).run()
        return {one.check: one.advice for one in checks if one.status not in ("ok", "skip")}

    assert verdicts(Port) == {}
    assert verdicts(PadsWithZero).keys() == {"padding"}
    assert 'state "offset_unit": "utf16"' in verdicts(counting("utf16", "char"))["offsets"]


@slow
@pytest.mark.parametrize("name", [*JSON_FILES, *HUB_MODELS])
def test_a_subject_that_wraps_tokenizers_passes_on_a_real_file(name):
    assert_passes(checked(ModelContext(read_model(str(model_path(name)))), Port))


@slow
@pytest.mark.parametrize("kind", ["bert", "prefixed"])
def test_the_hf_adapter_offers_both(kind, tmp_path):
    context = encoders.model(tmp_path, kind)
    with closing(runner_for(context, open_engine("hf", context.definition), "oracle")) as runner:
        result = check_run.run(runner, profile="quick", without={*SWEEPS} - {*OWN_SWEEPS})
    assert_passes(result)
    assert result.models[0].coverage.cases_by_source.keys() == {*OWN_SWEEPS}


@slow
@pytest.mark.parametrize(
    ("name", "op"),
    [("gpt-neox/tokenizer.json", "offsets"), ("google-bert/bert-base-uncased", "prepare")],
)
def test_tokies_bugs_are_found(name, op):
    library("tokie")
    subject = python_adapter("tokie")
    with closing(check_run.start(Job.of(str(model_path(name)), [subject]))) as runner:
        without = {*SWEEPS, "growth"} - {"offsets" if op == "offsets" else "prepared inputs"}
        found = about_port(check_run.run(runner, profile="quick", without=without))
    assert any(one.severity == "fault" and one.call.op == op for one in found)
