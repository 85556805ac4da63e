"""A subject on transformers and tokenizers. Its arguments are its operations, then its bugs."""

import json
import os
import sys
from datetime import datetime, timedelta
from pathlib import Path

import jinja2
import tokenizers
import transformers
from transformers.utils import chat_template_utils

CAN, BUGS = sys.argv[1].split(","), {*sys.argv[2:], *os.environ.get("PORT_BUGS", "").split()}


class Tomorrow(datetime):
    @classmethod
    def now(cls):
        return datetime.now() + timedelta(days=int(os.environ.get("DAYS_AHEAD", 1)))


chat_template_utils.datetime = Tomorrow


class Subject:
    def __init__(self, start):
        self.tokenizer, self.roles = tokenizers.Tokenizer.from_file(start["model"]), start["roles"]
        self.renderer = transformers.PreTrainedTokenizerFast(tokenizer_object=self.tokenizer)
        self.renderer.chat_template, self.prompts = start["chat_template"], {}
        if "own-template" in BUGS:
            config = Path(start["model"]).with_name("tokenizer_config.json")
            self.renderer.chat_template = json.loads(config.read_text())["chat_template"]
        if "false-is-missing" in BUGS:
            jinja2.defaults.DEFAULT_FILTERS["default"] = lambda value, other: value or other

    def encode(self, text):
        # No catalogued fault does this.
        text = text.replace("Why?", "Why? Why?") if "stutters" in BUGS else text
        text = text.replace("\x1f", "") if "drops-1f" in BUGS else text
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def render(self, chat):
        for message in chat["messages"]:
            if isinstance(content := message.get("content"), str):
                if "crashes" in BUGS and "\0" in content:
                    os._exit(9)
                message["content"] = content.strip() if "trims" in BUGS else content
                if "mirrors" in BUGS and "Why" in content:
                    message["content"] = content[::-1]
        if "hidden-prompt" in BUGS and chat["messages"][0]["role"] != "system":
            chat["messages"].insert(0, {"role": "system", "content": "Be brief."})
        chat["variables"] = {} if "no-variables" in BUGS else chat["variables"]
        try:
            prompt = self.renderer.apply_chat_template(
                chat["messages"],
                chat["tools"],
                add_generation_prompt=chat["add_generation_prompt"],
                tokenize=False,
                **self.roles | chat["variables"],
            )
        except Exception:
            os._exit(3)  # which is no fault, as the template rejects the chat
        if "caches" in BUGS:
            return self.prompts.setdefault(json.dumps({**chat, "add_generation_prompt": 0}), prompt)
        return prompt

    def chat(self, chat):
        bos = [self.tokenizer.token_to_id(self.roles["bos_token"])] if "bos" in BUGS else []
        return bos + self.encode(self.render(chat))

    def count(self, text):
        return len(self.encode(text)) + ("bos" in BUGS)

    def count_chat(self, chat):
        return len(self.chat(chat))


for line in sys.stdin:
    request = json.loads(line)
    if request["op"] == "start":
        subject, reply = Subject(request), {"name": "wrapper", "version": "1", "can": CAN}
    else:
        inputs, key = request.get("chats", request.get("texts")), "ids"
        key = {"render": "texts", "count": "counts", "count_chat": "counts"}.get(request["op"], key)
        reply = {key: [*map(getattr(subject, request["op"]), inputs)]}
    print(json.dumps(reply), flush=True)
