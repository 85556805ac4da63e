"""Files as they really arrive: saved oddly, damaged, or not tokenizers at all."""

import copy
import gzip
import json
import os
import re
import shutil
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import checks
from support.documents import bpe, builtin_document, document, theirs
from tokspec import corpora
from tokspec.impl.errors import EncodeError, LoadError, TokspecError, UsageError
from tokspec.impl.formats import text_io
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.plain_copy import for_oracles
from tokspec.properties import generated


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TOKSPEC_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


def saved(folder, data, name="tokenizer.json"):
    (path := folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


@checks("LOAD-1")
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_encoding_line_ends_and_key_order_change_nothing(tmp_path, encoding):
    text = json.dumps(builtin_document("spm.json"), indent=1, sort_keys=True, ensure_ascii=False)
    definition = load_definition(saved(tmp_path, text.replace("\n", "\r\n").encode(encoding)))
    assert definition == load_definition(corpora.builtin("spm.json"))
    for_engines = json.loads(for_oracles(definition).source.path.read_text(encoding="utf-8"))
    assert theirs(for_engines).encode("the").ids == Tokenizer(definition).encode("the", True, True)


@checks("LOAD-1")
@pytest.mark.parametrize("name", ["bytes.json", "bytes.gguf", "spm.model"])
@pytest.mark.parametrize("misleading", ["sha256-0f3a", "vocab.txt", "x.gguf", "x.json"])
def test_content_and_not_the_name_picks_the_reader(tmp_path, name, misleading):
    path = shutil.copy(corpora.builtin(name), tmp_path / misleading)
    assert load_definition(path) == load_definition(corpora.builtin(name))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "it is empty"),
        (b" \r\n", "it is empty"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0f\nsize 9\n", "git lfs pull"),
        ("\n<!DOCTYPE html>\n<html><body>tokenizer.json", "saved HTML page"),
        ("<!-- saved -->\n<html lang='en'>", "saved HTML page"),
        ("Entry not found", "a server's error message, 'Entry not found'"),
        ("Access to model a/b is restricted. You must have access to it.", "server's error"),
        (json.dumps(document())[:-20], "cut short"),
        ('{"model": {"vocab": {"é'.encode()[:-1], "cut short"),
        ('{"model": {},\n "a": 1,, "version": "1.0"}', "not valid JSON at line 2, column 9"),
        ('{"a": "é", "b": 1}'.encode("cp1252"), "line 1 is not UTF-8 (byte 0xE9)"),
        ('{"model": {"a": [1,\n]}}', "remove the comma after the last item"),
        ('```json\n{"model": {}}\n```', "remove the comment or the Markdown fence"),
        ("[" * 100_000, "nests too deeply"),
        ('{"a": ' + "9" * 5000 + "}", "thousands of digits"),
        ('{"a": 1e999}', "too large for a float"),
        ('{"name": "left-pad"}', "JSON, but not a tokenizer"),
        ("[1, 2, 3]", "not a tokenizer"),
        ('{"tokenizer_class": "GPT2Tokenizer"}', "a model's settings"),
        ("#version: 0.2\na b\n", "name the vocab.json beside it"),
        ("# My model\nIt is good.\n", "text that begins '# My model"),
        (gzip.compress(b"{}", mtime=0), "gzip"),
        (b"PK\x03\x04" + bytes(40), "zip archive"),
        (struct.pack("<Q", 8) + b'{"a":{}}', "safetensors"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary data that begins 89 50 4e 47"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_what_is_not_a_tokenizer_is_named_in_one_line(tmp_path, data, words):
    with pytest.raises(LoadError, match=rf"\Atokenizer\.json: .*{re.escape(words)}.*\Z"):
        load_definition(saved(tmp_path, data))


def test_a_huge_file_is_refused_unread(tmp_path):
    os.truncate(path := saved(tmp_path, "{"), text_io.MAX_FILE_BYTES + 1)
    with pytest.raises(LoadError, match="name the tokenizer, not the weights"):
        load_definition(path)


@pytest.mark.parametrize("name", ["gone.json", "models/gone.gguf", "./a/b", "/a/b", "x" * 300])
def test_a_missing_file_is_not_looked_for_on_the_hub(name):
    with pytest.raises(LoadError, match="no such file or folder"):
        load_definition(name)


def test_a_broken_link_and_a_pipe_are_named(tmp_path):
    (tmp_path / "tokenizer.json").symlink_to(tmp_path / "gone")
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path / "tokenizer.json", tmp_path):
        with pytest.raises(LoadError, match="a link to a file that is gone"):
            load_definition(path)
    with pytest.raises(LoadError, match="not a regular file"):
        load_definition(tmp_path / "pipe")


def test_a_folder_without_a_tokenizer_says_what_was_looked_for(tmp_path):
    saved(tmp_path, "{}", "config.json")
    with pytest.raises(LoadError, match=r"holds no tokenizer \(tokenizer.json, "):
        load_definition(tmp_path)


def test_a_folder_with_several_says_which_was_used(tmp_path):
    for name, as_name in (("spm.gguf", "a.gguf"), ("spm.model", "tokenizer.model")):
        shutil.copy(corpora.builtin(name), tmp_path / as_name)
    source = load_definition(tmp_path).source
    assert source.path == tmp_path / "tokenizer.model"
    assert re.match("using tokenizer.model; .* also holds a.gguf", source.notices[0].text)


def test_projectors_and_later_shards_are_passed_over(tmp_path):
    for name in ("a-00002-of-00002.gguf", "a-mmproj.gguf", "._b.gguf"):
        saved(tmp_path, b"GGUF", name)
    first = shutil.copy(corpora.builtin("spm.gguf"), tmp_path / "b-00001-of-00002.gguf")
    assert load_definition(tmp_path).source.path == first.resolve()


def test_one_inner_folder_is_used_and_two_are_ambiguous(tmp_path):
    (tmp_path / "tokenizer").mkdir()
    path = saved(tmp_path / "tokenizer", json.dumps(document()))
    assert load_definition(tmp_path).source.path == path
    shutil.copytree(tmp_path / "tokenizer", tmp_path / "tokenizer_2")
    with pytest.raises(LoadError, match="such as tokenizer and tokenizer_2; name one"):
        load_definition(tmp_path)


def test_the_chat_template_and_roles_come_from_the_neighbours(tmp_path):
    path = saved(tmp_path, json.dumps(document()))
    templates = [{"name": "tools", "template": "T"}, {"name": "default", "template": "D"}]
    config = {"bos_token": {"content": "<s>"}, "pad_token": "<absent>", "chat_template": templates}
    saved(tmp_path, json.dumps(config), "tokenizer_config.json")
    source = load_definition(path).source
    assert (source.chat_template, source.roles) == ("D", {"bos": 0})
    saved(tmp_path, "\ufeffa\r\nb", "chat_template.jinja")
    assert load_definition(path).source.chat_template == "a\nb"


def test_a_broken_neighbour_is_only_a_warning(tmp_path):
    saved(tmp_path, "{", "tokenizer_config.json")
    (notice,) = load_definition(saved(tmp_path, json.dumps(document()))).source.notices
    assert notice.kind == "warning"
    assert "tokenizer_config.json: it is not valid JSON" in notice.text


def test_options_that_do_not_apply_are_not_ignored(tmp_path):
    path = saved(tmp_path, json.dumps(document(model=bpe())))
    with pytest.raises(UsageError, match="only with a rank file"):
        load_definition(path, pattern="a")
    with pytest.raises(UsageError, match="the policy 'strict' is unknown"):
        load_definition(path, policy="strict")


def works_or_is_refused(path, texts):
    try:
        tokenizer = Tokenizer(load_definition(path))
    except TokspecError as error:
        assert len(str(error).splitlines()) == 1
        return
    for text in texts:
        try:
            ids = tokenizer.encode(text, add_special=True)
            assert "".join(tokenizer.stream(ids)) == tokenizer.decode(ids) or not ids
        except EncodeError as error:
            assert len(str(error).splitlines()) == 1


def places(value, path=()):
    keys = value if isinstance(value, dict) else range(len(value) if type(value) is list else 0)
    for key in list(keys)[:12]:
        yield (*path, key)
        yield from places(value[key], (*path, key))


JSON_FILES = st.integers(0, 10**6).map(
    lambda seed: generated.generate(seed, ["tokenizer.json", "tokenizer.json 2.0"])
)
WRONG_VALUES = st.sampled_from(
    [None, True, -1, 0, 2**70, 1.5, "", "a\nb", "(", [], [[]], {}, {"": 1}]
)


@checks("LOAD-1")
@settings(max_examples=200)
@given(JSON_FILES, st.data())
def test_a_file_with_any_value_changed_loads_or_raises_our_error(tmp_path_factory, made, data):
    changed = owner = json.loads(made.content)
    *route, key = data.draw(st.sampled_from(list(places(changed))))
    for step in route:
        owner = owner[step]
    owner[key] = copy.deepcopy(data.draw(WRONG_VALUES))
    if data.draw(st.integers(0, 5)) == 0:
        del owner[key]
    folder = tmp_path_factory.getbasetemp()
    works_or_is_refused(saved(folder, json.dumps(changed), "changed"), made.texts[:6])


@checks("LOAD-1")
@given(st.integers(0, 10**6), st.floats(0, 1), st.binary(max_size=3), st.booleans())
def test_any_file_cut_or_overwritten_loads_or_raises_our_error(
    tmp_path_factory, seed, where, noise, cut
):
    made = generated.generate(seed)
    at = int(where * len(made.content))
    data = made.content[:at] + noise + (b"" if cut else made.content[at + len(noise) :])
    works_or_is_refused(saved(tmp_path_factory.getbasetemp(), data, "damaged"), made.texts[:6])


def test_an_oracles_copy_has_the_settings_that_are_beside_the_file_now(tmp_path):
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps(builtin_document("bytes.json")), encoding="utf-8-sig")
    config = tmp_path / "tokenizer_config.json"
    config.write_text('{"model_max_length": 7}', encoding="utf-16")
    definition = load_definition(path)
    copy = for_oracles(definition).source.path
    assert copy != definition.source.path == path
    assert copy.with_name(config.name).read_bytes() == b'{"model_max_length": 7}'
    config.unlink()
    assert not for_oracles(definition).source.path.with_name(config.name).exists()
