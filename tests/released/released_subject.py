"""An adapter written against protocol 1 as released. It logs each line that it reads or writes."""

import json
import sys

from tokenizers import Tokenizer, decoders

CAN = ["encode", "plain", "add_special", "decode", "skip_special", "stream"]


def encode(tokenizer, request, text):
    if text in sys.argv[1:]:
        return {"error": "no good"}
    tokenizer.encode_special_tokens = not request["parse_special"]
    return tokenizer.encode(text, add_special_tokens=request["add_special"]).ids


def stream(tokenizer, request, ids):
    decoder = decoders.DecodeStream(skip_special_tokens=request["skip_special"])
    return [decoder.step(tokenizer, id) or "" for id in ids]


with open("messages.jsonl", "a") as log:
    for line in sys.stdin:
        request = json.loads(line)
        if request["op"] == "start":
            tokenizer = Tokenizer.from_file(request["model"])
            reply = {"name": "acme", "version": "0.3", "can": CAN}
        elif request["op"] == "encode":
            reply = {"ids": [encode(tokenizer, request, text) for text in request["texts"]]}
        elif request["op"] == "decode":
            reply = {"texts": tokenizer.decode_batch(request["ids"], request["skip_special"])}
        else:
            reply = {"chunks": [stream(tokenizer, request, ids) for ids in request["ids"]]}
        print(line.strip(), json.dumps(reply), sep="\n", file=log, flush=True)
        print(json.dumps(reply), flush=True)
