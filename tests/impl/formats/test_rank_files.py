import base64
import hashlib
import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import checks, library, real
from tokspec.impl.definition import Source
from tokspec.impl.errors import LoadError, TokspecError, UsageError
from tokspec.impl.formats.gguf import fitting as gguf_fitting
from tokspec.impl.formats.ranks import known_encodings, rank_file, tekken
from tokspec.impl.formats.split_patterns import CL100K
from tokspec.impl.tokenizer import Tokenizer

SOURCE = Source("rank file", "toy")
TOKENS = [*(bytes([byte]) for byte in range(256)), b"bc", b"ab", b"abc", b"xyz"]
TEXT = "".join(f"{base64.b64encode(token).decode()} {id}\n" for id, token in enumerate(TOKENS))


def toy_tekken():
    vocab = [{"rank": n, "token_bytes": base64.b64encode(t).decode()} for n, t in enumerate(TOKENS)]
    config = {"pattern": CL100K, "default_vocab_size": 289, "default_num_special_tokens": 30}
    return {"config": config, "vocab": vocab}


def assert_agrees_with_tiktoken(definition, ranks, pattern):
    specials = {token.content: token.id for token in definition.added}
    theirs = library("tiktoken").Encoding(
        "x", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials
    )
    ours = Tokenizer(definition)
    for text in (*gguf_fitting.TELLING_TEXTS, "abcd xyz", "xyz", "a".join(list(specials)[:3])):
        ids = theirs.encode(text, allowed_special="all")
        assert ours.encode(text) == ids
        assert ours.encode(text, parse_special=False) == theirs.encode_ordinary(text)
        assert ours.decode(ids) == theirs.decode(ids)


@checks("RANK-1", "BPE-7")
@pytest.mark.parametrize("pattern", [CL100K, "[a-c]+"])
def test_a_file_of_ones_own_agrees_with_tiktoken(pattern):
    definition = rank_file.read(TEXT, SOURCE, pattern=pattern, special_tokens={"<é>": 300})
    assert_agrees_with_tiktoken(definition, {t: id for id, t in enumerate(TOKENS)}, pattern)
    assert rank_file.to_text(definition) == TEXT


@checks("RANK-1")
@pytest.mark.parametrize(
    ("file", "name", "hello"),
    [
        ("openai/cl100k_base.tiktoken", "cl100k_base", 9906),
        ("qwen2/qwen.tiktoken", "qwen", 9707),
        ("llama3/tokenizer.model", "llama3", 9906),
    ],
)
def test_a_published_file_is_known_whatever_its_line_endings(file, name, hello):
    text = real(file).read_text()
    definition = rank_file.read("\ufeff" + text.replace("\n", "\r\n"), SOURCE)
    assert definition.source.details["encoding"] == name
    assert Tokenizer(definition).encode("Hello") == [hello]
    ranks = {base64.b64decode(token): int(id) for token, id in map(str.split, text.splitlines())}
    assert_agrees_with_tiktoken(definition, ranks, known_encodings.ENCODINGS[name].pattern)


@checks("RANK-1")
@pytest.mark.parametrize("name", [n for n, one in known_encodings.ENCODINGS.items() if one.url])
def test_openais_encodings_are_as_tiktoken_defines_them(name, monkeypatch):
    public, ours = library("tiktoken_ext.openai_public"), known_encodings.ENCODINGS[name]
    monkeypatch.setattr(
        public, "load_tiktoken_bpe", lambda url, expected_hash: (url, expected_hash)
    )
    theirs = public.ENCODING_CONSTRUCTORS[name]()
    assert theirs["mergeable_ranks"] == (ours.url, ours.sha256)
    assert (theirs["pat_str"], theirs["special_tokens"]) == (ours.pattern, ours.special_tokens())


def test_a_name_is_found_in_tiktokens_cache_and_picks_among_encodings(tmp_path, monkeypatch):
    url = known_encodings.ENCODINGS["o200k_harmony"].url
    cached = tmp_path / hashlib.sha1(url.encode()).hexdigest()
    shutil.copy(real("openai/o200k_base.tiktoken"), cached)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TOKSPEC_CACHE", str(tmp_path))
    assert known_encodings.fetch_named("o200k_harmony") == cached
    harmony = Tokenizer(rank_file.read(cached.read_text(), Source("rank file", "o200k_harmony")))
    assert harmony.encode("<|start|><|endofprompt|>") == [200006, 200018]


@checks("RANK-1")
@pytest.mark.parametrize(
    ("text", "options", "error", "message"),
    [
        (TEXT, {"pattern": None}, UsageError, "give it with --pattern"),
        (TEXT + "eHg", {}, LoadError, "toy:261: expected a token"),
        (TEXT + "eHg= 5", {}, LoadError, "rank 5 is listed twice"),
        (TEXT + "YQ== 999", {}, LoadError, "'a' is listed twice"),
        (TEXT + "eHg= 999999999", {}, LoadError, "beyond the limit"),
        (TEXT, {"special_tokens": {"<a>": 5}}, UsageError, "cannot have the id 5"),
        ("\n", {}, LoadError, "no tokens"),
        (TEXT, {"pattern": "a*"}, LoadError, "can match nothing"),
    ],
    ids=range(8),
)
def test_refusals_name_their_cause(text, options, error, message):
    with pytest.raises(error, match=message):
        rank_file.read(text, SOURCE, **{"pattern": ".", **options})


def test_only_rank_files_look_like_them():
    assert rank_file.looks_like(TEXT)
    assert rank_file.looks_like("YQ== 0")
    assert not any(map(rank_file.looks_like, ["", "[PAD]\n[UNK]\n", "{}", "#version: 0.2\nĠ t\n"]))


@checks("RANK-1")
def test_tekken_ids_follow_the_special_tokens():
    definition = tekken.read(toy_tekken(), SOURCE)
    assert_agrees_with_tiktoken(definition, {t: 30 + n for n, t in enumerate(TOKENS[:-1])}, CL100K)
    assert Tokenizer(definition).encode("[INST]<SPECIAL_29>a", add_special=True) == [1, 3, 29, 127]
    named = toy_tekken() | {"special_tokens": [{"rank": 0, "token_str": "<x>", "is_control": True}]}
    assert Tokenizer(tekken.read(named, SOURCE)).encode("<x><SPECIAL_1>") == [0, 1]


@checks("RANK-1")
def test_mistral_nemo_gives_the_published_ids():
    definition = tekken.read(json.loads(real("mistral-nemo/tekken.json").read_bytes()), SOURCE)
    assert definition.vocabulary_size == 131072
    assert Tokenizer(definition).encode("'The") == [1039, 1784]


ODD_VALUES = st.sampled_from(
    [None, True, -1, 0, 7, 10**12, 1.5, "", "YQ==", "(", "\ud800", [], {}, [1]]
)


@settings(max_examples=200)
@given(data=st.data())
def test_a_mutated_tekken_loads_or_raises_our_error(data):
    document = toy_tekken() | {"special_tokens": [{"rank": 0, "token_str": "<x>"}]}
    holders = [document, document["config"], document["vocab"][7], document["special_tokens"][0]]
    holder = data.draw(st.sampled_from(holders))
    holder[data.draw(st.sampled_from(sorted(holder)))] = data.draw(ODD_VALUES)
    try:
        assert tekken.read(document, SOURCE).vocabulary_size <= 289
    except TokspecError as error:
        assert "\n" not in str(error)


@settings(max_examples=200)
@given(at=st.integers(0, len(TEXT)), gone=st.integers(0, 3000), insert=st.text(max_size=3))
@pytest.mark.slow
def test_a_mutated_rank_file_loads_or_raises_our_error(at, gone, insert):
    text = TEXT[:at] + insert + TEXT[at + gone :]
    try:
        assert len(rank_file.read(text, SOURCE, pattern=".").tokens) == len(text.split()) // 2
    except TokspecError as error:
        assert "\n" not in str(error)
