"""Every command takes a data set, and says what it took."""

import json
from pathlib import Path

import pytest

from support.campaigns import night
from support.chats import CHATML, model_folder
from support.commands import PORT
from tokspec.corpus import Corpus
from tokspec.runner.job import Job

CHECK = ("check", "tokenizer.json", "--subject", PORT)
MINE = ("--corpus", "mine.csv")
RENDERER = """
class Renderer:
    def __init__(self, path):
        pass

    def render_chat(self, messages, tools=None, add_generation_prompt=True, **variables):
        # No text alone shows this, and no sweep has the name.
        turns = [one for one in messages if one.get("name") != "zqx"]
        text = "".join(f"<|im_start|>{m['role']}\\n{m['content']}<|im_end|>\\n" for m in turns)
        return f"<|endoftext|>{text}" + "<|im_start|>assistant\\n" * add_generation_prompt
"""
CHAT = [{"role": "user", "content": "Hi"}, {"role": "user", "content": "Ho", "name": "zqx"}]


@pytest.fixture(autouse=True)
def mine(tokspec):
    Path("mine.csv").write_text("url,body\nzqx,first words\nb,\n")
    Path("chats.jsonl").write_text(json.dumps({"id": "a", "messages": CHAT}))
    Path("renderer.py").write_text(RENDERER)


def test_check_takes_the_named_column_or_says_which_it_took(tokspec):
    every = tokspec(*CHECK, *MINE, bugs="zqx")
    assert (every.status, "corpus columns 'url', 'body'" in every.out) == (1, True)
    named = tokspec(*CHECK, *MINE, "--corpus-column", "body", bugs="zqx")
    assert (named.status, named.result["facts"]["corpus"]) == (0, "1 documents")
    assert "1 row of your corpus, skipped" in named.out


@pytest.mark.parametrize(
    "command",
    [CHECK, ("fuzz", "--for=1s"), ("diff", "tokenizer.json", "tokenizer.json"), ("vectors", "m")],
    ids=lambda words: words[0],
)
def test_a_missing_column_is_refused_with_those_present(tokspec, command):
    ran = tokspec(*command, *MINE, "--corpus-column", "nope")
    assert (ran.status, "no column 'nope'; its columns are 'url', 'body'" in ran.err) == (2, True)


@pytest.mark.parametrize("command", [CHECK, ("fuzz", "--for=1s")], ids=lambda words: words[0])
def test_the_settings_name_the_column(tokspec, command):
    Path("tokspec.toml").write_text('corpus = "mine.csv"\ncorpus-column = "nope"')
    assert "no column 'nope'" in tokspec(*command).err


@pytest.mark.slow
def test_diff_and_vectors_count_skipped_rows(tokspec):
    body = (*MINE, "--corpus-column=body")
    compared = tokspec("diff", "tokenizer.json", "tokenizer.json", *body)
    assert "0 of 1 " in compared.out and "1 row of your corpus, skipped" in compared.out
    assert "1 row of your corpus, skipped" in tokspec("vectors", "tokenizer.json", *body).err
    assert '"first words"' in Path("tokspec-out/vectors.jsonl").read_text()


def test_check_sends_a_record_as_a_whole_chat(tokspec):
    ran = tokspec(
        "check", model_folder("m"), "--subject=py:renderer:Renderer", "--corpus=chats.jsonl"
    )
    (fault,) = ran.findings("fault")
    assert (fault["found_by"], fault["call"]["chat"]["messages"][-1]["name"]) == ("corpus", "zqx")


def test_a_campaign_sends_a_record_as_a_whole_chat():
    job = Job.of(str(model_folder("m")), ["py:renderer:Renderer"])
    (fault,) = night(targets=[job], corpus=Corpus(["chats.jsonl"]).units).findings
    assert (fault.found_by, fault.call.chat["messages"][-1]["name"]) == ("corpus", "zqx")


def test_chats_that_were_not_sent_are_counted(tokspec):
    assert (
        "1 chat in your corpus, taken only as text" in tokspec(*CHECK, "--corpus=chats.jsonl").out
    )
    strict = "{% if messages[1] %}{{ raise_exception('one turn') }}{% endif %}" + CHATML
    model = model_folder("m", strict)
    ran = tokspec("check", model, "--subject=py:renderer:Renderer", "--corpus=chats.jsonl")
    assert (ran.status, "the chat template rejects them" in ran.out) == (0, True)
