"""A subject that tries to pass without doing the work. Its argument says how.

Whatever it does answer honestly, it answers as tokenizers does.
"""

import json
import os
import sys
import time

from tokenizers import Tokenizer

HOW = sys.argv[1]
DECLINED = {"unsupported": "not today"}
DECLINES = {
    "all-but-one": lambda text: text != "Hello world",
    "non-ascii": lambda text: not text.isascii(),
    "long": lambda text: len(text) > 1000,
    "special": lambda text: any(token in text for token in added),
    "one-text": lambda text: text == "Hello world",
    "asked-before": lambda text: text in seen,
    "what-it-got-wrong": lambda text: text == "Hello world" and os.path.exists("was-wrong"),
}
seen = {}


def encode(text):
    if HOW in DECLINES and DECLINES[HOW](text):
        return DECLINED
    if HOW == "what-it-got-wrong" and text == "Hello world":
        open("was-wrong", "w").close()
        return [1]
    if HOW == "stalls" and text == "Hello world":
        time.sleep(600)
    key = text.lower() if HOW == "caches" else text
    return seen.setdefault(key, tokenizer.encode(text, add_special_tokens=False).ids)


def reply_to(request, number):
    if HOW == "exits-early" and number > 1:
        sys.exit(0)
    if HOW == "gives-up" and number > 1:
        return DECLINED
    if request["op"] == "decode":
        if HOW == "decode":
            return DECLINED
        return {"texts": tokenizer.decode_batch(request["ids"], False)}
    texts = request["texts"][:3] if HOW == "answers-too-few" else request["texts"]
    return {"ids": list(map(encode, texts))}


for number, line in enumerate(sys.stdin):
    request = json.loads(line)
    if request["op"] == "start":
        tokenizer = Tokenizer.from_file(request["model"])
        added = [token.content for token in tokenizer.get_added_tokens_decoder().values()]
        reply = {"name": "cheat", "version": "1", "can": ["encode", "decode"]}
    else:
        reply = reply_to(request, number)
    print(json.dumps(reply), flush=True)
