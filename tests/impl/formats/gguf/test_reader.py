import pytest

from support import checks, ggufs, real
from tokspec import corpora
from tokspec.impl.errors import LoadError, UnsupportedError
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.formats.gguf import reader as gguf_reader
from tokspec.impl.formats.gguf import writer as gguf_writer
from tokspec.impl.formats.gguf.container import Type, Value, pack_file
from tokspec.impl.formats.gguf.keys import TokenType
from tokspec.impl.tokenizer import Tokenizer

WITH_CASES = "bert-bge deepseek-coder falcon gpt2 llama2 llama3 phi-3 qwen2".split()


@pytest.fixture
def load(tmp_path):
    return lambda fields: Tokenizer(gguf_reader.read(ggufs.write(tmp_path / "a.gguf", fields)))


def warnings(tokenizer):
    return " ".join(n.text for n in tokenizer.definition.source.notices if n.kind == "warning")


@checks("GGUF-1", "GGUF-3", "GGUF-5")
@pytest.mark.parametrize("name", WITH_CASES)
def test_llama_cpps_own_cases_hold(name):
    tokenizer = Tokenizer(gguf_reader.read(real(f"{name}/vocab.gguf")))
    inputs = real(f"{name}/vocab.gguf.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")
    lines = real(f"{name}/vocab.gguf.out").read_text().splitlines()
    assert len(lines) == 46
    found = [tokenizer.encode(text, parse_special=False) for text in inputs[:-1]]
    assert found == [list(map(int, line.split())) for line in lines]


@checks("GGUF-1")
@pytest.mark.parametrize("family", ["bytes", "spm", "unigram", "wordpiece"])
def test_the_kind_picks_the_algorithm_whatever_the_format(family):
    one, other = (load_definition(corpora.builtin(f"{family}.{end}")) for end in ("gguf", "json"))
    # A tokenizer.json has to list the merges that a GGUF can leave to the scores.
    assert one.model.kind.replace("scores", "merges") == other.model.kind
    assert one.byte_level == other.byte_level == (family == "bytes")
    text = corpora.texts()["english"][:2000].strip().replace("\n", " ")
    assert Tokenizer(one).encode(text) == Tokenizer(other).encode(text)


@checks("GGUF-1")
@pytest.mark.parametrize(
    ("alias", "kind"), [("bpe", "gpt2"), ("sentencepiece", "llama"), ("wordpiece", "bert")]
)
def test_other_names_for_a_kind(load, alias, kind):
    one, other = (load(ggufs.byte_level(model=name)).definition for name in (alias, kind))
    assert one == other


@checks("GGUF-1", "GGUF-2", "GGUF-4", "GGUF-5", "GGUF-6")
def test_keys_types_and_names_are_read_as_llama_cpp_reads_them(tmp_path):
    normal, typed = TokenType.NORMAL, {f"<{type.name}>": type for type in TokenType if type < 6}
    phi = {"<|endoftext|>": TokenType.CONTROL, "<|user|>": TokenType.CONTROL}
    letters = {
        "tokens": ["<pad>", "</s>", "<unk>", *"▁ab", "ab"],
        "token_type": [3, 3, 2, 1, 1, 1, 1],
    }
    unigram = {"model": "t5", **letters, "scores": [0.0, 0.0, 0.0, -1.0, -2.0, -2.0, -3.0]}
    words = [
        *(f"[unused{n}]" for n in range(100)),
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "▁a",
        "b",
        "▁A",
        "▁é",
    ]
    bert = {"model": "bert", "tokens": words, "token_type": [1] * 100 + [3] * 3 + [1] * 4}
    files = [
        ggufs.with_tokens(ggufs.byte_level(), typed),
        ggufs.with_tokens(ggufs.by_scores(), typed),
        ggufs.with_tokens(ggufs.byte_level(), {"<|im_end|>": normal, "<|start|>": 3, "</s>": 4}),
        ggufs.with_tokens(ggufs.byte_level(), {"<|end|>": 3, "<|call|>": 1, "<|return|>": 1}),
        ggufs.with_tokens(ggufs.byte_level(), {"</s>": 3, "<|tool_response>": 4, "<PRE>": 1}),
        ggufs.with_tokens(ggufs.byte_level(fim_pre_token_id=1), {"<PRE>": 1}),
        ggufs.with_tokens(ggufs.byte_level(pre="jina-v2-code"), {"<mask>": 3}),
        ggufs.with_tokens(ggufs.by_scores(**{"general.name": "Phi-3-mini"}), phi),
        ggufs.byte_level(["a b", "b a", "a b"], add_bos_token=True, add_eos_token=True),
        ggufs.byte_level(["a b"]) | {"merges": ["b c", "a b", "nospace"]},
        ggufs.byte_level(pre="llama-bpe", bos_token_id=9999),
        ggufs.by_scores(add_space_prefix=False, add_bos_token=False, add_eos_token=True),
        ggufs.by_scores(scores=None),
        ggufs.by_scores(token_type=[2, 3, 3] + [1] * 269),
        unigram,
        unigram | {"add_space_prefix": True, "remove_extra_whitespaces": True},
        bert,
        bert | {"normalizer.lowercase": False},
        bert | {"normalizer.strip_accents": False},
    ]
    jobs, expected = {}, {}
    for number, fields in enumerate(files):
        path = ggufs.write(tmp_path / f"{number}.gguf", fields)
        ours, last = Tokenizer(gguf_reader.read(path)), len(fields["tokens"]) - 1
        texts = ["aba", "abc", "A é", "the  ab ", *(f"a {t} a" for t in fields["tokens"][-5:])]
        texts = [text for text in texts if "▁" not in text]
        jobs[path] = [("encode", t, parse, parse) for t in texts for parse in (True, False)]
        if fields["model"] != "bert":
            ids = [*range(last - 4, last + 1), min(68, last)]
            jobs[path] += [("decode", [last, id], skip) for id in ids for skip in (False, True)][
                :: 1 if fields["model"] == "gpt2" else 2
            ]
        expected[path] = [getattr(ours, op)(*arguments) for op, *arguments in jobs[path]]
    for path, answers in ggufs.ask_llama(jobs).items():
        assert list(zip(jobs[path], answers, strict=True)) == list(
            zip(jobs[path], expected[path], strict=True)
        ), path.name


@checks("GGUF-2")
def test_without_types_only_the_marker_shape_is_control(load):
    tokenizer = load(ggufs.byte_level(token_type=None))
    assert tokenizer.encode("<|stop|>") == [268]
    assert 268 not in tokenizer.encode("<|stop|>", parse_special=False)
    assert 269 not in tokenizer.encode("<think>")


@checks("GGUF-3", "GGUF-5", "GGUF-6")
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pre": None}, "pre is missing"),
        ({"merges": None}, "merges is missing"),
        ({"merges": ["x y"]}, "make no token"),
        ({"eos_token_id": 270}, "beyond the 270 tokens"),
        ({"tokens": ["a", "a"]}, "listed twice"),
        ({"pre": "glm4", "add_bos_token": True}, "BOS is to be added"),
    ],
)
def test_a_doubtful_file_loads_with_a_warning(load, changes, message):
    assert not warnings(load(ggufs.byte_level()))
    assert message in warnings(load(ggufs.byte_level() | changes))


@checks("LOAD-2", "GGUF-1", "GGUF-3")
@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"model": "rwkv"}, UnsupportedError, "kind 'rwkv'"),
        ({"pre": "novel"}, UnsupportedError, "pre is 'novel'"),
        ({"metaspace.prepend_scheme": "always"}, UnsupportedError, "prepend_scheme 'always'"),
        ({"model": None}, LoadError, "without a tokenizer"),
        ({"model": "no_vocab"}, LoadError, "without a tokenizer"),
        ({"tokens": None}, LoadError, "no tokenizer.ggml.tokens"),
        ({"tokens": [1, 2]}, LoadError, "ARRAY of INT32 and should be an array of strings"),
        ({"tokens": ["a", "\udcff"]}, LoadError, "entry 1 .* is not UTF-8"),
        ({"token_type": [1]}, LoadError, "1 entries for 270 tokens"),
        ({"add_bos_token": "yes"}, LoadError, "should be a BOOL"),
        ({"model": "llama", "scores": [float("nan")] * 270}, LoadError, "NaN"),
    ],
)
def test_refusals_name_their_cause(load, changes, error, message):
    with pytest.raises(error, match=message):
        load(ggufs.byte_level() | changes)


def test_a_later_shard_points_to_the_first(tmp_path):
    (path := tmp_path / "m.gguf").write_bytes(pack_file({"split.no": Value(Type.UINT16, 1)}))
    with pytest.raises(LoadError, match="give the first one"):
        gguf_reader.read(path)


@pytest.mark.parametrize("name", ["bert-bge", "deepseek-coder", "llama2"])
def test_a_real_file_survives_being_written_again(tmp_path, name):
    definition = gguf_reader.read(real(f"{name}/vocab.gguf"))
    (path := tmp_path / "again.gguf").write_bytes(gguf_writer.to_bytes(definition))
    assert gguf_reader.read(path) == definition
