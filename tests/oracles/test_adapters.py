"""One contract for every adapter, and what is particular to each."""

import json
import subprocess
import sys

import pytest

from support import ROOT, checks, hf1_python, real
from support.deviations import awkward_inputs, spec_of, unexplained
from support.engines import ANY_MODEL, command, conforms
from tokspec import corpora
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.formats.ranks import rank_file
from tokspec.impl.formats.split_patterns import LLAMA3
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles import operations, registry
from tokspec.oracles.deviations.examples import model_of
from tokspec.oracles.engine import EngineError, Failure, answer
from tokspec.oracles.operations import DECODE, ENCODE, PLAIN
from tokspec.oracles.registry import default_oracles, open_engine
from tokspec.oracles.transport import protocol

pytestmark = pytest.mark.slow

MODES = operations.every_mode()
FULL = {"encode", "plain", "add_special", "decode", "skip_special"}
COMMAND = command(sys.executable, ROOT / "examples/python/tokenizers_adapter.py")
ADAPTERS = {
    "hf": ("hf", "0", "spm.json", "native", FULL | {"stream", "offsets", "prepare"}),
    "hf 1.x": ("hf", "1", "spm.json", "native", FULL | {"stream"}),
    "hf derived": ("hf", "0", "bytes.gguf", "derived", FULL | {"stream"}),
    "tiktoken": ("tiktoken", "0", "bytes.json", "derived", {"encode", "plain", "decode"}),
    "sentencepiece": ("sentencepiece", "0", "spm.model", "native", FULL),
    "llama.cpp": ("llama.cpp", "0", "bytes.gguf", "native", FULL),
    "transformers": ("transformers", "0", "wordpiece.json", "native", FULL | {"render", "chat"}),
    "cmd": (None, COMMAND, "unigram.json", "native", FULL),
}


def builtin(name):
    return load_definition(corpora.builtin(name))


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_the_contract(adapter, monkeypatch):
    library, version, model, reads, can = ADAPTERS[adapter]
    definition = builtin(model)
    reference, control = Tokenizer(definition), max(definition.special_ids)
    texts = [
        "",
        " Hello,  world \n",
        'a\0"b\\ é中🦙',
        f"a{definition.tokens[control]}b",
        "ab " * 3000,
    ]
    lists = [(), tuple(reference.encode("Hello big world")), (*reference.encode("the"), control)]
    replies, read = [], protocol.reply_in
    monkeypatch.setattr(
        protocol, "reply_in", lambda *line: replies.append(read(*line)) or replies[-1]
    )
    with open_engine(spec_of(library, version) if library else version, definition) as engine:
        assert (engine.info.library, engine.info.reads, engine.info.can) == (library, reads, can)
        assert engine.info.version[0].isdigit()
        for mode in MODES:
            inputs = texts if mode.takes_text else lists
            assert conforms(json.loads(json.dumps(protocol.request(mode, inputs))), "request")
            assert engine.ask(mode, []) == []
            given = engine.ask(mode, inputs)
            if mode.needs <= can:
                assert given == [answer(reference, mode, input) for input in inputs], mode
            else:
                assert {failure.kind for failure in given} == {"unsupported"}
        if adapter != "transformers":  # which takes seconds to import
            first = engine.transport.child.process
            engine.restart()
            assert engine.ask(ENCODE, ["a"]) == [reference.encode("a")]
            assert first.poll() is not None
    assert all(conforms(reply, "reply") for reply in replies)


@pytest.mark.parametrize(
    "reply",
    [{"ids": [9707]}, {"ids": [["1"]]}, {"texts": [None]}, {"chunks": ["a"]}, {"name": "x"}, {}],
)
def test_the_schema_refuses_a_wrong_reply(reply):
    assert not conforms(reply, "reply")


@pytest.mark.parametrize("version", ["0", "1"])
def test_truncation_and_padding_in_the_file_are_turned_off(version, tmp_path):
    truncation = {"max_length": 2, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
    padding = {"strategy": {"Fixed": 9}, "direction": "Right", "pad_id": 0, "pad_token": "Ā"}
    sections = {"truncation": truncation, "padding": padding | {"pad_type_id": 0}}
    with open_engine(spec_of("hf", version), model_of({"json": sections}, tmp_path)) as engine:
        assert engine.ask(ENCODE, ["abcd"]) == [[97, 98, 99, 100]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_oracle_reads_a_copy_of_a_file_with_a_bom_or_in_utf_16(encoding, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    original = builtin("bytes.json")
    contents = {
        "hf": original.source.path.read_text("utf-8"),
        "tiktoken": rank_file.to_text(original),
    }
    for library, text in contents.items():
        (tmp_path / library).write_text(text, encoding=encoding, newline="\r\n")
        pattern = LLAMA3 if library == "tiktoken" else None
        with open_engine(library, load_definition(tmp_path / library, pattern=pattern)) as engine:
            assert engine.info.reads == ("native" if encoding == "utf-8" else "derived")
            assert engine.ask(ENCODE, ["the cat"]) == [Tokenizer(original).encode("the cat")]


def test_a_2_0_file_is_native_to_1_x_and_derived_for_0_23(tmp_path):
    save = "import sys, tokenizers; print(tokenizers.Tokenizer.from_file(sys.argv[1]).to_str())"
    with (tmp_path / "tokenizer.json").open("wb") as file:
        line = [hf1_python(), "-X", "utf8", "-c", save, corpora.builtin("bytes.json")]
        subprocess.run(line, stdout=file, check=True)
    definition = load_definition(tmp_path / "tokenizer.json")
    for spec, reads in (("hf", "derived"), (spec_of("hf", "1"), "native")):
        with open_engine(spec, definition) as engine:
            assert engine.info.reads == reads
            assert engine.ask(ENCODE, ["the cat"]) == [Tokenizer(definition).encode("the cat")]


def test_a_library_that_the_interpreter_lacks_is_named_with_its_package():
    with pytest.raises(EngineError, match=r"not installed; run `.*pip install llama-cpp-python`"):
        open_engine(f"llama.cpp@{hf1_python()}", builtin("bytes.gguf"))


@checks("LOAD-1")
def test_transformers_never_runs_code_from_the_model(tmp_path):
    (tmp_path / "tokenizer.json").write_bytes(corpora.builtin("bytes.json").read_bytes())
    (tmp_path / "evil.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass T: pass")
    config = {"tokenizer_class": "T", "auto_map": {"AutoTokenizer": ["evil.T", "evil.T"]}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    try:
        open_engine(spec_of("transformers"), load_definition(tmp_path)).close()
    except EngineError as error:
        assert "custom code" in str(error)
    assert not (tmp_path / "ran").exists()


def test_tiktoken_is_not_asked_what_it_was_not_told(tmp_path):
    added = [{"content": "<a>"}, {"content": "<a>b"}, {"content": "<l>", "lstrip": True}]
    definition = model_of({"added": added, "json": {"normalizer": {"type": "NFC"}}}, tmp_path)
    with open_engine("tiktoken", definition) as engine:
        asked, *held_back = engine.ask(PLAIN, ["x<a>", "<a>b", " <l>", "e\u0301"])
    assert asked == [120, 256]
    assert [failure.kind for failure in held_back] == ["unsupported"] * 3


@pytest.mark.parametrize(
    ("example", "reason"),
    [
        ({"without": "x"}, "each of the 256 bytes"),
        ({"isolates": "a"}, "drops the text"),
        ({"isolates": r"\p{N}{1,3}+|\P{N}"}, "another meaning"),
        ({"tokens": ["cd"], "merges": ["a b", "c d"]}, "the merge list does not"),
        ({"json": {"normalizer": {"type": "Lowercase"}}}, "no normalizer"),
    ],
)
def test_tiktoken_is_left_out_where_deriving_it_is_unsound(example, reason, tmp_path):
    chosen, (sentence,) = default_oracles(model_of(example, tmp_path))
    assert chosen == ["hf"]
    assert reason in sentence


def test_an_answer_that_varies_from_load_to_load_is_not_asked_for(tmp_path):
    added = [{"content": content, "normalized": True} for content in ("AA", "aa")]
    definition = model_of({"added": added, "json": {"normalizer": {"type": "Lowercase"}}}, tmp_path)
    with open_engine("hf", definition) as engine:
        held_back, asked = engine.ask(ENCODE, ["Aa", "A"])
    assert (held_back.kind, asked) == ("unsupported", [97])


@pytest.mark.parametrize(("version", "expected"), [("0", "error"), ("1", [120, 97])])
def test_only_0_23_panics_on_an_insertion_at_the_start(version, expected, tmp_path):
    normalizer = {"type": "Replace", "pattern": {"Regex": r"\A"}, "content": "x"}
    definition = model_of({"json": {"normalizer": normalizer}}, tmp_path)
    with open_engine(spec_of("hf", version), definition) as engine:
        (given,) = engine.ask(ENCODE, ["a"])
    assert getattr(given, "kind", given) == expected


def test_llama_cpp_is_not_asked_to_break_a_tie_of_its_unstable_sort(tmp_path):
    added = [{"content": content} for content in ("ab", "bc", *(f"x{n}" for n in range(20)))]
    with open_engine(
        spec_of("llama.cpp"), model_of({"gguf": {}, "added": added}, tmp_path)
    ) as llama:
        held_back, asked = llama.ask(ENCODE, ["abc", "abbc"])
    assert (held_back.kind, asked) == ("unsupported", [256, 257])


def test_llama_cpp_decodes_long_tokens_whole():
    definition = load_definition(real("qwen2/vocab.gguf"))
    with open_engine(spec_of("llama.cpp"), definition) as engine:
        assert engine.ask(DECODE, [(6656,)]) == [" " * 33]


def test_default_oracles_are_native_first_and_say_what_is_left_out(monkeypatch):
    monkeypatch.setattr(registry, "find_spec", lambda module: module)
    assert default_oracles(builtin("bytes.gguf")) == (["llama.cpp", "hf", "tiktoken"], [])
    assert default_oracles(builtin("wordpiece.json")) == (["hf"], [])
    chosen, (sentence,) = default_oracles(builtin("spm.model"))
    assert chosen == ["sentencepiece"]
    assert sentence.startswith("hf would run an approximation")
    monkeypatch.setattr(registry, "find_spec", lambda module: module != "llama_cpp" or None)
    chosen, (sentence,) = default_oracles(builtin("unigram.gguf"))
    assert chosen == ["hf"]
    assert "pip install llama-cpp-python" in sentence


SUBJECTS = """
import ctypes, os, sys

def bare(model):
    print("loading"); os.write(1, b'{"ids": []}\\n'); sys.stdin.read()
    return lambda text: print('{"ids": [[0]]}') or (ord(c) for c in text)

class Full:
    name, version = "full", "2.1"
    def __init__(self, model):
        self.buffer = []
    def encode(self, text, add_special=False, **ignored):
        if text == "segfault":
            ctypes.string_at(0)
        if text == "exit":
            sys.exit(4)
        self.buffer[:] = [1] * add_special + [10 // len(text)]
        return self.buffer
    def decode(self, ids, *, skip_special=False):
        return b"bytes" if ids else ""
    def stream(self, ids):
        yield from map(chr, ids)

def broken(model):
    return {}["vocab"]
"""


@pytest.fixture
def subjects(tmp_path, monkeypatch):
    (tmp_path / "my_port.py").write_text(SUBJECTS)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("spec", ["py:my_port:bare", f"py:./my_port.py:bare@{sys.executable}"])
def test_a_bare_function_that_prints_is_a_subject(subjects, spec):
    with open_engine(spec, ANY_MODEL) as engine:
        assert (engine.info.name, engine.info.can) == ("my_port:bare", {"encode"})
        assert engine.ask(ENCODE, ["ab", ""]) == [[97, 98], []]


def test_a_python_subject_offers_what_its_signatures_name(subjects):
    with open_engine("py:my_port:Full", ANY_MODEL) as engine:
        assert (engine.info.name, engine.info.version) == ("full", "2.1")
        assert engine.info.can == FULL - {"plain"} | {"stream"}
        assert engine.ask(operations.WRAPPED, ["a", "ab"]) == [[1, 10], [1, 5]]
        assert engine.ask(operations.STREAM, [(97, 98)]) == [["a", "b"]]
        assert engine.ask(operations.STREAM_SKIPPING, [(97,)])[0].kind == "unsupported"
        assert 'answered {"Python": "bytes"}' in engine.ask(DECODE, [(1,)])[0].message


def test_a_python_subject_may_raise_exit_or_segfault(subjects):
    with open_engine("py:my_port:Full", ANY_MODEL) as engine:
        raised, fine, crashed, exited = engine.ask(ENCODE, ["", "a", "segfault", "exit"])
    assert raised == Failure("error", "ZeroDivisionError: integer division or modulo by zero")
    assert fine == [10]
    assert "SIGSEGV" in crashed.message
    assert "my_port.py" in crashed.stderr
    assert "status 4" in exited.message


def test_a_factory_that_raises_is_reported_with_its_line(subjects):
    with pytest.raises(EngineError, match=r"KeyError: 'vocab' \(.*my_port.py, line 25\)"):
        open_engine("py:my_port:broken", ANY_MODEL)


def test_transformers_reads_the_named_vocabulary_and_not_its_neighbours(tmp_path):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "##b"]
    (tmp_path / "my-vocab.txt").write_text("\n".join(tokens), encoding="utf-16")
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    (tmp_path / "tokenizer.json").write_bytes(corpora.builtin("wordpiece.json").read_bytes())
    with open_engine(spec_of("transformers"), load_definition(tmp_path / "my-vocab.txt")) as engine:
        assert engine.ask(operations.WRAPPED, ["Ab"]) == [[2, 5, 6, 3]]


def test_an_insertion_at_the_start_is_asked_when_nothing_trips_over_it(tmp_path):
    steps = [
        {"type": "Replace", "pattern": {"Regex": source}, "content": "_"}
        for source in (r"(?<!\n)^", " ")
    ]
    normalizer = {"type": "Sequence", "normalizers": steps}
    example = {"json": {"normalizer": normalizer}, "omits": ["pre_tokenizer"]}
    definition = model_of(example | {"added": [{"content": "<s>"}]}, tmp_path)
    with open_engine("hf", definition) as engine:
        assert engine.ask(ENCODE, ["a b<s>c"]) == [[95, 97, 95, 98, 256, 95, 99]]
        assert unexplained(engine, definition, *awkward_inputs(definition, 300))[1] == []
