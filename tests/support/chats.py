"""Small templates, model folders and subjects for the tests of chats."""

import json
import shutil
import sys
from pathlib import Path

from support import library, real
from support.engines import command
from tokspec import corpora

CHATML = (
    "{{ bos_token }}{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' + m.content }}"
    "{{ '<|im_end|>\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
DATED = "Today is {{ strftime_now('%d %b %Y') }}, {{ strftime_now('%H:%M:%S') }}.\n" + CHATML
USER = [{"role": "user", "content": "Hi"}]


def template_file(name):
    return real(f"../templates/{name}.jinja")


def model_folder(folder, template=CHATML, stops=None, **config):
    """Write the built-in byte-level tokenizer with these settings beside it."""
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    shutil.copy(corpora.builtin("bytes.json"), folder / "tokenizer.json")
    config = {"bos_token": "<|endoftext|>", "eos_token": "<|im_end|>", **config}
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"chat_template": template}))
    if stops:
        (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": stops}))
    return folder


def subject(can="render,chat", *bugs):
    library("transformers")
    return command(sys.executable, Path(__file__).with_name("chat_subject.py"), can, *bugs)
