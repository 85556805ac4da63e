import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import checks, library
from support.documents import added, assert_agrees, builtin_document, odd_texts
from support.folders import CONFIG, folder_of
from tokspec.impl.errors import LoadError, TokspecError, UnsupportedError
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.tokenizer import Tokenizer

BPE = builtin_document("bytes.json")["model"]
SIZE = len(BPE["vocab"])
BPE_FILES = {
    "vocab.json": BPE["vocab"],
    "merges.txt": "#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in BPE["merges"]),
}
WORDS = {
    "vocab.txt": "".join(f"{t}\n" for t in builtin_document("wordpiece.json")["model"]["vocab"])
}
GPT2 = {CONFIG: {"tokenizer_class": "GPT2Tokenizer"}}
BERT = {CONFIG: {"tokenizer_class": "BertTokenizer"}}


def listed(*tokens):
    return {str(token.pop("id")): token for token in tokens}


QWEN = {
    "tokenizer_class": "Qwen2Tokenizer",
    "unk_token": None,
    "additional_special_tokens": ["<|im_start|>"],
    "added_tokens_decoder": listed(
        added(SIZE + 1, "<think>"), added(SIZE, "<|endoftext|>", special=True, lstrip=True)
    ),
}
LEGACY = {
    "added_tokens.json": {"<new>": SIZE, "<end>": SIZE + 1},
    "special_tokens_map.json": {"eos_token": "<end>"},
}


@checks("JSON-1", "JSON-2")
@pytest.mark.parametrize(
    "files",
    [
        BPE_FILES | GPT2,
        BPE_FILES | GPT2 | LEGACY,
        BPE_FILES | {CONFIG: GPT2[CONFIG] | {"add_prefix_space": True, "add_bos_token": True}},
        BPE_FILES | {CONFIG: QWEN},
        BPE_FILES | {CONFIG: {"tokenizer_class": "RobertaTokenizerFast"}},
        BPE_FILES | {CONFIG: {"tokenizer_class": "BartTokenizer"}},
        BPE_FILES | {"config.json": {"model_type": "longformer"}},
        WORDS | BERT,
        WORDS | {CONFIG: BERT[CONFIG] | {"do_lower_case": False, "tokenize_chinese_chars": False}},
        WORDS | {CONFIG: {"strip_accents": False}, "config.json": {"model_type": "bert"}},
        *(
            WORDS | {CONFIG: {"tokenizer_class": f"{name}Tokenizer"}}
            for name in ("DistilBert", "Electra", "MobileBert", "SqueezeBert", "ConvBert")
        ),
    ],
)
def test_a_folder_means_what_transformers_builds_from_it(tmp_path, files):
    oracle = library("transformers").AutoTokenizer.from_pretrained(folder_of(tmp_path, files))
    tokenizer = Tokenizer(load_definition(tmp_path))
    assert tokenizer.vocab_size == len(oracle)
    assert_agrees(tokenizer, oracle.backend_tokenizer, odd_texts(tokenizer.definition, 60))


@checks("LOAD-1")
@pytest.mark.parametrize("files", [BPE_FILES | {CONFIG: QWEN}, WORDS | BERT], ids=["BPE", "BERT"])
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_a_bom_and_other_line_ends_change_nothing(tmp_path, files, encoding, newline):
    odd = load_definition(folder_of(tmp_path / "odd", files, encoding, newline))
    assert odd == load_definition(folder_of(tmp_path / "plain", files))


@pytest.mark.parametrize("files", [BPE_FILES | GPT2, WORDS | BERT], ids=["BPE", "BERT"])
def test_spaces_at_the_ends_of_lines_change_nothing(tmp_path, files):
    spaced = {n: t.replace("\n", " \n") + " \n" for n, t in files.items() if n.endswith(".txt")}
    odd = load_definition(folder_of(tmp_path / "odd", files | spaced))
    assert odd == load_definition(folder_of(tmp_path / "plain", files))


@pytest.mark.parametrize(("line", "what"), [("", "blank"), ("a", "repeated further down")])
def test_a_line_that_shifts_the_ids_after_it_is_pointed_out(tmp_path, line, what):
    definition = load_definition(folder_of(tmp_path, {"vocab.txt": f"[UNK]\n{line}\na\n"} | BERT))
    assert Tokenizer(definition).encode("a") == [2]
    assert definition.source.notices[0].text == f"line 2 is {what}, and still takes up an id"


def test_a_token_that_only_the_class_names_is_pointed_out(tmp_path):
    (notice,) = load_definition(folder_of(tmp_path, BPE_FILES | GPT2)).source.notices
    assert notice.text.startswith("no file gives an id to '<|endoftext|>'")


@checks("JSON-1")
def test_only_the_first_line_of_the_merges_can_be_a_header(tmp_path):
    files = {"vocab.json": {"#": 0, "##": 1}, "merges.txt": "#version: 0.2\n# #\n"}
    assert Tokenizer(load_definition(folder_of(tmp_path, files | GPT2))).encode("##") == [1]


@checks("JSON-1")
def test_a_token_may_hold_what_python_takes_for_a_line_end(tmp_path):
    files = {"vocab.txt": "[UNK]\n\u2028\n\x85\na\n", CONFIG: {"do_lower_case": True}}
    assert Tokenizer(load_definition(folder_of(tmp_path, files))).encode("A") == [3]


@checks("LOAD-2")
@pytest.mark.parametrize(
    ("files", "error", "words"),
    [
        (BPE_FILES, LoadError, "a vocab.json does not say how text is normalized and split"),
        (WORDS, LoadError, '{"tokenizer_class": "BertTokenizer", "do_lower_case": true}'),
        ({"vocab.json": {"a": 0}} | GPT2, LoadError, "put its merges.txt beside it"),
        (BPE_FILES | GPT2 | {"merges.txt": ""}, LoadError, "merges.txt: it is empty"),
        (BPE_FILES | GPT2 | {"merges.txt": "a\n"}, LoadError, "merges.txt: merge 1, 'a', is not"),
        (BPE_FILES | {CONFIG: "{"}, LoadError, f"{CONFIG}: it is not valid JSON"),
        (BPE_FILES | {CONFIG: {"tokenizer_class": "CLIPTokenizer"}}, UnsupportedError, "'CLIPTok"),
        (BPE_FILES | BERT, UnsupportedError, "'BertTokenizer' is not reproduced from a vocab.json"),
        (WORDS | {"config.json": {"model_type": "esm"}}, UnsupportedError, "class 'esm'"),
        (WORDS | {CONFIG: BERT[CONFIG] | {"never_split": ["a"]}}, UnsupportedError, "never_split"),
        (
            WORDS | {CONFIG: BERT[CONFIG] | {"auto_map": {"AutoTokenizer": ["my.Own", None]}}},
            UnsupportedError,
            "code of the model's own",
        ),
    ],
)
def test_nothing_absent_is_guessed(tmp_path, files, error, words):
    with pytest.raises(error, match=re.escape(words)):
        load_definition(folder_of(tmp_path, files))


SETTINGS = st.dictionaries(
    st.sampled_from(
        "tokenizer_class added_tokens_decoder additional_special_tokens extra_special_tokens "
        "unk_token cls_token add_bos_token do_lower_case chat_template never_split".split()
    ),
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.sampled_from(["", "a", "[UNK]"]),
        lambda inner: (
            st.lists(inner, max_size=2)
            | st.dictionaries(st.sampled_from(["0", "content", "special", "x\n"]), inner)
        ),
        max_leaves=4,
    ),
    max_size=2,
)


@checks("LOAD-1")
@given(settings=SETTINGS, lines=st.text("ab #\n\r", max_size=8), is_bpe=st.booleans())
def test_any_settings_and_lines_load_or_raise_our_error(tmp_path_factory, settings, lines, is_bpe):
    files = {"vocab.txt": "[UNK]\n" + lines, CONFIG: BERT[CONFIG] | settings}
    if is_bpe:
        files = {"vocab.json": {"a": 0, "b": 1, "ab": 2}, CONFIG: GPT2[CONFIG] | settings}
        files["merges.txt"] = "#version: 0.2\n" + lines
    try:
        tokenizer = Tokenizer(load_definition(folder_of(tmp_path_factory.mktemp("any"), files)))
        assert tokenizer.definition.tokens.keys() >= set(tokenizer.encode("ab", add_special=True))
    except TokspecError as error:
        assert len(str(error).splitlines()) == 1
