"""`diff`, `lint` and `repair` on chat templates and stop tokens."""

import json

import pytest

import tokspec
from support import ggufs, library, real
from support.chats import CHATML, USER, model_folder, template_file
from tokspec.findings.results import faults
from tokspec.impl.formats.gguf.container import pack_file, read_metadata
from tokspec.impl.formats.gguf.keys import full_key, to_values

TEMPLATE = "tokenizer.chat_template"
END_OF_TEXT, IM_START, IM_END, NEWLINE = 2000, 2001, 2002, 198
LEFT_OPEN = CHATML.replace("{{ '<|im_end|>\n' }}", "{{ '<|im_end|>\n' if m.role != 'assistant' }}")


def edited(source, path, **changes):
    values = read_metadata(source).values | to_values(
        {k: v for k, v in changes.items() if v is not None}
    )
    gone = {full_key(key) for key, value in changes.items() if value is None}
    path.write_bytes(pack_file({key: one for key, one in values.items() if key not in gone}))
    return path


@pytest.fixture
def source(tmp_path):
    return model_folder(tmp_path / "source", stops=[IM_END, IM_START])


@pytest.fixture
def converted(source, tmp_path):
    assert tokspec.convert(source, tmp_path / "right.gguf", native=False).verdict == "pass"
    return lambda **changes: edited(tmp_path / "right.gguf", tmp_path / "model.gguf", **changes)


def causes(result):
    return [one.cause.id for one in faults(result.findings)]


def diff(*models):
    return tokspec.diff(*models, native=False)


def test_a_faithful_conversion_is_identical_and_says_what_that_covers(source, converted):
    result = diff(source, converted())
    assert (result.comparison, result.findings) == ("identical", ())
    assert result.facts == {
        "chat template": "the same text",
        "also compared": "BOS, EOS, stop tokens",
    }


def test_another_layout_of_the_template_is_proved_the_same(source, converted):
    respelled = CHATML.replace("{% for m in", "{# turns #}\n  {%- for  m  in").replace("'", '"')
    assert diff(source, converted(**{TEMPLATE: respelled})).comparison == "identical"


@pytest.mark.slow
def test_a_rewritten_template_that_renders_alike_is_only_searched(source, converted):
    result = diff(source, converted(**{TEMPLATE: CHATML.replace("m.role", "m['role']")}))
    assert (result.verdict, result.comparison, result.findings) == (
        "pass",
        "no difference found",
        (),
    )
    assert "no proof" in result.summary and result.cases > 1000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("template", "roles"),
    [
        (LEFT_OPEN, ["assistant"]),
        (CHATML.replace("m.content", "(m.content | trim)"), ["user"]),
        (CHATML.replace("m.role", "('user' if m.role == 'only here' else m.role)"), ["only here"]),
        ("{% if %}", ["user"]),
    ],
    ids=range(4),
)
def test_a_template_that_renders_otherwise_is_shown_by_a_small_chat(
    template, roles, source, converted
):
    (finding,) = diff(source, converted(**{TEMPLATE: template})).findings
    assert (finding.severity, finding.cause.id) == ("fault", "chat-template-differs")
    assert [message["role"] for message in finding.call.chat["messages"]] == roles
    assert finding.expected.text != finding.actual.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"eos_token_id": END_OF_TEXT}, "eos-differs"),
        ({"eos_token_id": None}, "eos-differs"),
        ({"bos_token_id": IM_START}, "bos-differs"),
        ({"eot_token_id": None}, "stop-token-missing"),
        ({"eom_token_id": NEWLINE}, "stop-token-extra"),
        ({TEMPLATE: None}, "chat-template-missing"),
    ],
)
def test_diff_finds_a_wrong_key_and_repair_mends_it(changes, cause, source, converted, tmp_path):
    assert causes(diff(source, broken := converted(**changes))) == [cause]
    assert tokspec.repair(broken, source, tmp_path / "new.gguf", native=False).verdict == "pass"
    assert diff(source, tmp_path / "new.gguf").comparison == "identical"


@pytest.mark.slow
def test_a_stop_token_that_llama_cpp_knows_by_name_is_a_note(converted, tmp_path):
    gguf = converted(eot_token_id=None)
    result = diff(model_folder(tmp_path / "other", stops=[IM_END, END_OF_TEXT]), gguf)
    assert [(one.severity, one.cause.id) for one in result.findings] == [
        ("note", "stop-token-missing")
    ]
    llama_cpp = library("llama_cpp")
    vocabulary = llama_cpp.Llama(str(gguf), vocab_only=True, verbose=False)
    stops = (
        llama_cpp.llama_vocab_is_eog(vocabulary._model.vocab, id) for id in (END_OF_TEXT, IM_START)
    )
    assert [*stops] == [True, False]


@pytest.mark.slow
def test_repair_replaces_the_template_only_when_asked(source, converted, tmp_path):
    broken, own = (
        converted(**{TEMPLATE: LEFT_OPEN, f"{TEMPLATE}.tool_use": "T"}),
        tmp_path / "t.jinja",
    )
    own.write_text("{{ messages[0].content }}")
    for at, (choice, templates) in enumerate(
        [
            ("keep", {"default": LEFT_OPEN, "tool_use": "T"}),
            ("source", {"default": CHATML}),
            (own, {"default": own.read_text()}),
        ]
    ):
        result = tokspec.repair(
            broken, source, tmp_path / f"{at}.gguf", chat_template=choice, native=False
        )
        assert result.verdict == "pass" and len(result.findings) == (choice == "keep")
        assert tokspec.load(tmp_path / f"{at}.gguf").definition.source.chat_templates == templates
    own.write_text("{% if %}")
    with pytest.raises(tokspec.UsageError, match="does not parse"):
        tokspec.repair(broken, source, tmp_path / "bad.gguf", chat_template=own)


@pytest.mark.parametrize(
    ("template", "config", "rule"),
    [
        ("{% if %}", {}, "chat-template-unusable"),
        (
            "{% if tools %}{{ 'a' * 10 ** 11 * tools | length }}{% endif %}" + CHATML,
            {},
            "chat-template-unusable",
        ),
        ("{{ raise_exception('never') }}", {}, "chat-template-renders-nothing"),
        ("{{ messages[0].text }}", {}, "chat-template-renders-nothing"),
        ("{{ bos_token }}" + CHATML, {}, "bos-twice"),
        (CHATML, {"eos_token": "<|endoftext|>"}, "turn-end-not-a-stop-token"),
        (CHATML, {"eos_token": "<|endoftext|>", "stops": [IM_END]}, None),
    ],
    ids=range(7),
)
def test_lint_fails_a_template_that_cannot_work(template, config, rule, tmp_path):
    result = tokspec.lint(model_folder(tmp_path, template, **config), native=False)
    assert causes(result) == [rule] * bool(rule)


def test_lint_fails_no_real_template_for_how_it_is_written(tmp_path):
    templates = sorted(template_file("GLM-4.6").parent.glob("*.jinja"))
    model = ggufs.write(
        tmp_path / "a.gguf", ggufs.byte_level(bos_token_id=len(ggufs.byte_level()["tokens"]) - 2)
    )
    results = {one.stem: tokspec.lint(model, chat_template=one, native=False) for one in templates}
    assert len(results) == 50
    assert {name: causes(one) for name, one in results.items() if causes(one)} == {}


# Bugs that were reported in released programs.
LLAMA_2 = (
    "{% for m in messages %}{% if m.role == 'user' %}"
    "{{ bos_token + '[INST] ' + m.content + ' [/INST]' }}"
    "{% elif m.role == 'assistant' %}{{ ' ' + m.content + ' ' + eos_token }}{% endif %}{% endfor %}"
)
ANSWERED = [*USER, {"role": "assistant", "content": "ok"}]


@pytest.mark.parametrize(
    ("old", "new", "right", "wrong"),
    [(" + eos_token", "", 2, None), ("' ' + m.content", "m.content", 3431, 554)],
    ids=["no turn is closed", "no space before an answer"],
)
def test_a_programs_own_format_is_caught(old, new, right, wrong, tmp_path):
    model = real("llama2/vocab.gguf")
    faulty = LLAMA_2.replace(old, new)
    ids = [
        tokspec.load(model, chat_template=one).encode_chat(ANSWERED) for one in (LLAMA_2, faulty)
    ]
    assert right in ids[0] and right not in ids[1] and (wrong is None or wrong in ids[1])
    (tmp_path / "own.py").write_text(
        f"import tokspec\nclass Own:\n    def __init__(self, model):\n"
        f"        self.encode_chat = tokspec.load(model, chat_template={faulty!r}).encode_chat\n"
    )
    result = tokspec.check(
        model, subjects=[f"py:{tmp_path / 'own.py'}:Own"], chat_template=LLAMA_2, profile="quick"
    )
    (finding,) = faults(result.findings)
    assert finding.cause.id in ("template-text-differs", "special-token-variable-wrong")
    assert [message["role"] for message in finding.call.chat["messages"]] == ["assistant"]


@pytest.fixture
def llama3(tmp_path):
    template = template_file("meta-llama-Llama-3.1-8B-Instruct").read_text()
    right = {TEMPLATE: template, "eos_token_id": 128009}
    return edited(real("llama3/vocab.gguf"), tmp_path / "right.gguf", **right), template


def test_a_gguf_that_leaves_assistant_turns_open_is_not_identical(llama3, tmp_path):
    right, template = llama3
    opened = template.replace(
        "| trim + '<|eot_id|>'", "| trim + '<|eot_id|>' * (message.role != 'assistant')"
    )
    result = diff(right, edited(right, tmp_path / "wrong.gguf", **{TEMPLATE: opened}))
    (finding,) = faults(result.findings)
    assert result.comparison == "different"
    assert finding.expected.text.count("<|eot_id|>") == finding.actual.text.count("<|eot_id|>") + 1


def test_an_eos_that_ends_no_turn_is_found_and_mended(llama3, tmp_path):
    right, _ = llama3
    wrong = edited(right, tmp_path / "wrong.gguf", eos_token_id=128001)
    (finding,) = faults(diff(right, wrong).findings)
    assert finding.cause.id == "eos-differs" and "128009" in finding.cause.fix
    linted = [
        {one.cause.id for one in tokspec.lint(f, native=False).findings} for f in (right, wrong)
    ]
    assert linted[1] - linted[0] == {"turn-end-not-a-stop-token"}
    assert (
        tokspec.repair(wrong, right, tmp_path / "new.gguf", native=False).comparison == "identical"
    )
    assert (
        json.dumps(read_metadata(tmp_path / "new.gguf").values[full_key("eos_token_id")].data)
        == "128009"
    )
