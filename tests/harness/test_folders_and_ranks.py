"""Who is blamed when a folder's settings, or a rank file's special tokens, are in play."""

import json
import shutil

import pytest

import tokspec
from support import checks, library, real
from support.documents import builtin_document
from support.folders import CONFIG, folder_of, unigram_model
from support.planted import about_port
from tokspec.campaign import model_bundle
from tokspec.impl.formats.split_patterns import LLAMA3
from tokspec.runner.job import Job

FEW = {"profile": "quick", "max_inputs": 6000}
CASED = {
    "tokenizer.json": builtin_document("wordpiece.json"),
    CONFIG: {"tokenizer_class": "BertTokenizer", "do_lower_case": False},
    "added_tokens.json": {"<new>": len(builtin_document("wordpiece.json")["model"]["vocab"])},
}
OFFSET = {
    "sentencepiece.bpe.model": unigram_model("<unk>", "<s>", "</s>"),
    CONFIG: {"tokenizer_class": "XLMRobertaTokenizer"},
}
FILE_READER = """
import tokenizers
class Port:
    def __init__(self, model):
        self.inner = tokenizers.Tokenizer.from_file(model)
    def encode(self, text):
        return self.inner.encode(text%s, add_special_tokens=False).ids
"""
RANK_READER = """
import tiktoken, tiktoken.load
class Port:
    def __init__(self, model):
        ranks = tiktoken.load.load_tiktoken_bpe(model)
        self.inner = tiktoken.Encoding("", special_tokens=%r, pat_str=%r, mergeable_ranks=ranks)
    def encode(self, text, parse_special=True, add_special=False):
        allowed = "all" if parse_special else set()
        ids = self.inner.encode(text%s, allowed_special=allowed, disallowed_special=())
        return [128000] * add_special + ids
    def decode(self, ids):
        return self.inner.decode(ids)
"""
OTHER_RELEASE = {"<|begin_of_text|>": 128000, "<|endoftext|>": 128004, "<|eot_id|>": 128009}


def port(folder, source):
    (folder / "port.py").write_text(source)
    return [f"py:{folder / 'port.py'}:Port"]


def causes(result, severity):
    return [f.cause and f.cause.id for f in about_port(result) if f.severity == severity]


@pytest.mark.slow
@checks("DIR-1")
@pytest.mark.parametrize(("files", "subject"), [(CASED, "hf"), (OFFSET, "sentencepiece")])
def test_a_subject_that_follows_its_file_gets_a_note(tmp_path, files, subject):
    result = tokspec.check(folder_of(tmp_path, files), subjects=[subject], **FEW)
    assert (result.verdict, "follows-the-file" in causes(result, "note")) == ("pass", True)
    assert CONFIG in result.models[0].files


@checks("DIR-1")
@pytest.mark.slow
def test_following_the_file_excuses_no_other_fault(tmp_path):
    subjects = port(tmp_path, FILE_READER % ".replace('q', '')")
    result = tokspec.check(folder_of(tmp_path / "model", CASED), subjects=subjects, **FEW)
    faults = [one for one in about_port(result) if one.severity == "fault"]
    assert faults and all("q" in one.text for one in faults)
    assert "follows-the-file" in causes(result, "note")


@pytest.mark.parametrize("files", [CASED, OFFSET], ids=["settings", "offset"])
def test_transformers_is_the_oracle_for_a_folder(tmp_path, files):
    library("transformers")
    result = tokspec.check(folder_of(tmp_path, files), **FEW)
    first = result.engines[0]
    assert (result.verdict, first.name, first.reads) == ("pass", "transformers", "native")
    assert first.agreed > first.diverged


def test_auto_tokenizer_as_a_subject_has_no_fault_where_nothing_warned(tmp_path):
    library("transformers")
    result = tokspec.check(folder_of(tmp_path, CASED), subjects=["transformers"], **FEW)
    assert (result.verdict, about_port(result)) == ("pass", [])


def test_a_worker_without_the_disk_reads_the_folder_too(tmp_path):
    folder = folder_of(tmp_path / "model", CASED)
    for at, model in enumerate(map(str, (folder, folder / "tokenizer.json"))):
        job, empty = Job(model), folder_of(tmp_path / str(at), {})
        assert model_bundle.unpack(model_bundle.pack(model), empty, job) == job.load()


@checks("RANK-2")
def test_no_fault_rests_on_assumed_special_tokens(tmp_path):
    subjects = port(tmp_path, RANK_READER % (OTHER_RELEASE, LLAMA3, ""))
    result = tokspec.check(real("llama3/tokenizer.model"), subjects=subjects, **FEW)
    assert (result.verdict, causes(result, "fault")) == ("pass", [])
    assert any("--special-tokens" in one for one in result.not_checked)


@checks("RANK-2")
def test_other_faults_still_show_beside_assumed_special_tokens(tmp_path):
    subjects = port(tmp_path, RANK_READER % (OTHER_RELEASE, LLAMA3, ".strip()"))
    result = tokspec.check(real("llama3/tokenizer.model"), subjects=subjects, **FEW)
    faults = [one for one in about_port(result) if one.severity == "fault"]
    assert faults and all(one.text != one.text.strip() for one in faults)


@checks("RANK-2")
@pytest.mark.parametrize("beside", [False, True])
@pytest.mark.parametrize(("id", "verdict"), [(128009, "pass"), (128008, "fail")])
def test_a_fault_may_rest_on_stated_special_tokens(tmp_path, beside, id, verdict):
    model = shutil.copyfile(real("llama3/tokenizer.model"), tmp_path / "tokenizer.model")
    stated = tmp_path / ("added_tokens.json" if beside else "mine.json")
    stated.write_text(json.dumps(OTHER_RELEASE | {"<|eot_id|>": id}), encoding="utf-8-sig")
    subjects = port(tmp_path, RANK_READER % (OTHER_RELEASE, LLAMA3, ""))
    options = {} if beside else {"special_tokens": stated}
    result = tokspec.check(model, subjects=subjects, **options, **FEW)
    assert result.verdict == verdict
    assert tokspec.load(model, **options).encode("<|eot_id|>") == [id]


@pytest.mark.parametrize("text", ['["<|a|>"]', '{"<|a|>": "1"}', '{"<|a|>": -1}', "{", ""])
def test_a_bad_list_of_special_tokens_is_refused_by_its_name(tmp_path, text):
    (tmp_path / "mine.json").write_text(text)
    with pytest.raises(tokspec.TokspecError, match=r"mine\.json: "):
        tokspec.load("builtin:bytes.json", special_tokens=tmp_path / "mine.json")


@checks("RANK-2")
def test_llama_4_is_known():
    tokenizer = tokspec.load(real("llama4/tokenizer.model"))
    named = "begin_of_text eot python_start image_start patch reasoning_thinking_end".split()
    ids = [200000, 200008, 200016, 200080, 200092, 201143]
    assert tokenizer.encode("".join(f"<|{name}|>" for name in named)) == ids
    assert tokenizer.vocab_size == 202048
