import json
import re

import pytest
from typer.testing import CliRunner

from support import ROOT, files, ggufs, library, real
from support.files import causes, ids
from tokspec import corpora
from tokspec.cli import app
from tokspec.diffing.causes import KINDS
from tokspec.diffing.comparison import diff
from tokspec.impl.errors import LoadError
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.formats.gguf.container import pack_file, read_metadata
from tokspec.impl.formats.gguf.keys import TokenType, to_values
from tokspec.impl.formats.split_patterns import O200K
from tokspec.linting.linter import lint
from tokspec.linting.rules import RULES

CHAT = "tokenizer.chat_template"
BYTES, SCORES = ggufs.byte_level(), ggufs.by_scores()


def renamed(fields, old, new):
    return fields | {"tokens": [new if token == old else token for token in fields["tokens"]]}


def added(content, id=270, **flags):
    off = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
    return {"id": id, "content": content, **off, **flags}


def template(*prefix):
    single = [
        {"SpecialToken": {"id": "<s>", "type_id": 0}},
        {"Sequence": {"id": "A", "type_id": 0}},
    ]
    tokens = {"<s>": {"id": "<s>", "ids": list(prefix), "tokens": ["<s>"] * len(prefix)}}
    return {
        "type": "TemplateProcessing",
        "single": single,
        "pair": single,
        "special_tokens": tokens,
    }


SAID = "{{ messages[-1].content }}"
GGUF_FAULTS = [
    ("pre-missing", BYTES | {"pre": None}, "'s"),
    ("pre-unknown", BYTES | {"pre": "gpt2"}, None),
    ("pre-wrong", BYTES | {"pre": "default"}, "'s"),
    ("merges-none", BYTES | {"merges": None}, "th"),
    ("merges-absent-token", BYTES | {"merges": [*ggufs.MERGES, "x y"]}, "xy"),
    ("merges-incomplete", BYTES | {"merges": ggufs.MERGES[:6]}, " a"),
    ("duplicate-token", ggufs.with_tokens(BYTES, {"th": 1}), "th"),
    ("byte-token-missing", renamed(BYTES, "A", "中"), "A"),
    ("byte-token-missing", renamed(SCORES, "<0xC3>", "中"), "à"),
    ("byte-token-type", SCORES | {"token_type": [2, 3, 3] + [1] * 269}, "<0x0A>"),
    ("scores-constant", SCORES | {"scores": None}, None),
    (
        "marker-not-atomic",
        ggufs.with_tokens(BYTES, {"<turn>": 1}) | {CHAT: "<turn>" + SAID},
        "<turn>",
    ),
    ("bos-twice", SCORES | {CHAT: "{{ bos_token }}<s>" + SAID}, "<s><s>Hi"),
    ("chat-template-unusable", BYTES | {CHAT: "{% if messages %}"}, None),
    ("chat-template-renders-nothing", BYTES | {CHAT: "Hello"}, "Hello"),
    ("special-id-out-of-range", BYTES | {"eos_token_id": 270}, None),
    ("special-id-out-of-range", BYTES | {"pre": "glm4", "add_bos_token": True}, None),
    ("control-reachable", BYTES | {"token_type": [1] * 256 + [3] + [1] * 11 + [3, 4]}, "th"),
]
JSON_FAULTS = [
    ("merges-none", lambda d: d["model"].update(merges=[]), "th"),
    ("merges-absent-token", lambda d: d["model"]["merges"].append(["x", "y"]), None),
    ("duplicate-token", lambda d: d["model"]["vocab"].update(zz=5), None),
    ("added-id-ignored", lambda d: d["added_tokens"].append(added("<z>", 300)), "<z>"),
    ("added-no-round-trip", lambda d: d["added_tokens"].append(added("<é>")), "<\ufffd>"),
    ("bos-twice", lambda d: d.update(post_processor=template(268, 268)), ""),
    ("special-id-out-of-range", lambda d: d.update(post_processor=template(999)), "a"),
    ("truncation-on", lambda d: d.update(truncation={"max_length": 2}), "a a a "),
    (
        "padding-on",
        lambda d: d.update(padding={"strategy": {"Fixed": 8}, "pad_id": 0, "pad_token": "x"}),
        "a",
    ),
]
CONFIGS = [
    {"added_tokens_decoder": {"269": {"content": "<other>"}}},
    {"added_tokens_decoder": {"268": {"content": "<think>"}}},
    {"added_tokens_decoder": {"269": {"content": "<think>", "special": True}}},
    {"eos_token": "<|absent|>"},
    {"add_bos_token": True},
]


def names(value):
    return value if isinstance(value, str) and value in RULES else ""


@pytest.mark.parametrize(("rule", "fields", "text"), GGUF_FAULTS, ids=names)
def test_a_rule_fires_on_a_gguf(tmp_path, rule, fields, text):
    result = lint(ggufs.write(tmp_path / "m.gguf", fields), native=False)
    assert [(id, one.text) for id, one in causes(result, "fault").items()] == [(rule, text)]
    assert result.exit_status == 1


@pytest.mark.parametrize(("rule", "edit", "text"), JSON_FAULTS, ids=names)
def test_a_rule_fires_on_a_tokenizer_json(tmp_path, rule, edit, text):
    edit(document := files.document(tmp_path))
    result = lint(files.write_json(tmp_path / "tokenizer.json", document), native=False)
    assert [(id, one.text) for id, one in causes(result, "fault").items()] == [(rule, text)]


@pytest.mark.parametrize("config", CONFIGS)
def test_a_config_in_conflict_is_a_fault(tmp_path, config):
    path = files.write_json(tmp_path / "tokenizer.json", files.document(tmp_path))
    sound = {"added_tokens_decoder": {"269": added("<think>")}, "add_bos_token": False}
    files.write_json(tmp_path / "tokenizer_config.json", sound | {"eos_token": "<|stop|>"})
    assert lint(path, native=False).findings == ()
    files.write_json(tmp_path / "tokenizer_config.json", config)
    assert list(causes(lint(path, native=False), "fault")) == ["config-conflict"]


def test_a_bom_is_a_fault(tmp_path):
    (path := tmp_path / "t.json").write_text(json.dumps(files.document(tmp_path)), "utf-8-sig")
    assert list(causes(lint(path, native=False), "fault")) == ["file-encoding"]


def test_a_byte_level_vocabulary_with_a_sentencepiece_decoder(tmp_path):
    right = corpora.builtin("bytes.json")
    document = json.loads(right.read_text(encoding="utf-8"))
    document["added_tokens"].append(
        added("   ", len(load_definition(right).tokens), normalized=True)
    )
    (source := tmp_path / "source.json").write_text(json.dumps(document))
    other = json.loads(corpora.builtin("spm.json").read_text(encoding="utf-8"))["decoder"]
    (path := tmp_path / "wrong.json").write_text(json.dumps(document | {"decoder": other}))
    assert (
        "'a\u0120b'" in causes(lint(path, native=False), "fault")["decoder-mismatch"].cause.detail
    )
    assert list(causes(diff(source, path, native=False), "fault")) == ["decoder"]
    path.write_text(json.dumps(document | {"decoder": None}))
    assert "decoder-mismatch" in causes(lint(path, native=False), "note")


def test_every_rule_is_fired_above():
    others = {"decoder-mismatch", "config-conflict", "file-encoding", "turn-end-not-a-stop-token"}
    assert {case[0] for case in GGUF_FAULTS + JSON_FAULTS} | others == set(RULES)


def test_a_key_that_json_parsers_would_drop_is_a_duplicate(tmp_path):
    text = json.dumps(files.document(tmp_path)).replace('"vocab": {', '"vocab": {"th": 256, ')
    (path := tmp_path / "tokenizer.json").write_text(text)
    assert list(causes(lint(path, native=False), "fault")) == ["duplicate-token"]


def test_a_normalized_marker_is_lost_after_other_text(tmp_path):
    document = files.document(tmp_path, SCORES)
    document["added_tokens"][2]["normalized"] = True
    files.write_json(tmp_path / "tokenizer_config.json", {"chat_template": "{{ '</s>' }}"})
    result = lint(files.write_json(tmp_path / "tokenizer.json", document), native=False)
    assert causes(result, "fault")["marker-not-atomic"].text == "a</s>"


@pytest.mark.parametrize(
    ("rule", "fields"),
    [
        ("bos-twice", SCORES | {CHAT: "{{ bos_token }}" + SAID}),
        ("marker-not-atomic", BYTES | {CHAT: "<|user|> [INST] <tools>" + SAID}),
        ("byte-token-missing", renamed(BYTES, "Ą", "中")),
        ("pre-wrong", BYTES | {"pre": "qwen2"}),
        ("special-id-out-of-range", BYTES | {"padding_token_id": 0xFFFFFFFF}),
        ("merges-incomplete", ggufs.with_tokens(BYTES, {"zz": TokenType.NORMAL})),
    ],
    ids=names,
)
def test_what_sound_models_also_do_is_a_note(tmp_path, rule, fields):
    result = lint(ggufs.write(tmp_path / "m.gguf", fields), native=False)
    assert (result.verdict, list(causes(result, "note"))) == ("pass", [rule])


def test_a_file_that_cannot_be_read_is_an_error_and_not_a_finding(tmp_path):
    for content in (b"", b"{", b'{"model": {"vocab": 3}}', b"GGUF\3\0\0\0"):
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(LoadError):
            lint(tmp_path / "bad")


def test_the_command_shows_llama_cpps_own_ids(tmp_path):
    library("llama_cpp")
    done = CliRunner().invoke(
        app, ["lint", str(ggufs.write(tmp_path / "m.gguf", BYTES | {"pre": None}))]
    )
    assert done.exit_code == 1
    assert re.search(r"m\.gguf \(llama\.cpp\) +39 .* \| 115", done.stdout)


@pytest.mark.parametrize("name", corpora.BUILTINS)
def test_the_built_in_tokenizers_draw_no_fault(name):
    assert lint(f"builtin:{name}", native=False).verdict == "pass"


def test_of_the_real_files_only_gpt_neoxs_gguf_draws_a_fault():
    folder = real("")
    endings = (".gguf", ".model", ".tiktoken", "tokenizer.json", "tekken.json", "vocab.json")
    paths = [path for path in sorted(folder.glob("*/*")) if path.name.endswith(endings)]
    patterns = {folder / "llama4/tokenizer.model": O200K}  # a rank file that does not say its own
    results = {p: lint(p, pattern=patterns.get(p), native=False) for p in paths}
    faults = {str(p.relative_to(folder)): causes(result, "fault") for p, result in results.items()}
    assert len(faults) > 20
    assert {name: list(found) for name, found in faults.items() if found} == {
        "gpt-neox/vocab.gguf": ["pre-missing"]
    }


def test_a_known_vocabulary_gives_its_right_pre_and_ids(tmp_path):
    values = read_metadata(real("gpt2/vocab.gguf")).values
    (path := tmp_path / "m.gguf").write_bytes(pack_file(values | to_values({"pre": "falcon"})))
    finding = causes(lint(path, native=False), "fault")["pre-wrong"]
    assert (finding.text, ids(finding.expected), ids(finding.actual)) == (
        "it's",
        [270, 338],
        [270, 6, 82],
    )
    assert "'gpt-2'" in finding.cause.fix
    path.write_bytes(pack_file(values | to_values({"pre": "olmo"})))
    assert lint(path, native=False).findings == ()


@pytest.mark.parametrize("kind", ["gpt2", "whitespace"])
def test_an_unknown_pre_is_a_fault_in_each_kind_that_load_refuses_it_in(tmp_path, kind):
    path = ggufs.write(tmp_path / "m.gguf", BYTES | {"model": kind, "pre": "qwen-2"})
    with pytest.raises(LoadError, match="qwen-2"):
        load_definition(path)
    assert "'qwen2'" in causes(lint(path, native=False), "fault")["pre-unknown"].cause.detail


def test_lint_and_diff_name_the_same_pre_among_those_that_mean_the_same():
    gguf, source = real("gpt-neox/vocab.gguf"), real("gpt-neox/tokenizer.json")
    for result in (lint(gguf, native=False), diff(source, gguf, native=False)):
        assert "'gpt-2'" in causes(result, "fault")["pre-missing"].cause.fix


def test_the_config_beside_a_file_with_a_bom_is_read(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKSPEC_CACHE", str(tmp_path / "cache"))
    text = corpora.builtin("bytes.json").read_text("utf-8")
    (path := tmp_path / "tokenizer.json").write_text(text, "utf-8-sig")
    (tmp_path / "tokenizer_config.json").write_text('{"eos_token": "<absent>"}')
    assert causes(lint(path, native=False), "fault")["config-conflict"].text == "<absent>"


def test_the_docs_list_every_rule_and_every_cause():
    rows = re.findall(
        r"^\| `([a-z-]+)` \| ([^|]+) \|", (ROOT / "docs/lint-rules.md").read_text(), re.M
    )
    assert rows == [(id, rule.title) for id, rule in RULES.items()]
    page = (ROOT / "docs/gguf.md").read_text(encoding="utf-8")
    assert [id for id in KINDS if f"`{id}`" not in page] == []


def test_it_does_not_advise_running_itself():
    result = lint(real("gpt-neox/vocab.gguf"), native=False)
    assert list(causes(result, "fault")) == ["pre-missing"]
    assert "tokspec lint" not in "".join(result.models[0].notices)
