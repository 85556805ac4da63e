"""A `cmd:` adapter around tokenizers 0.23, which is a correct subject for any tokenizer.json:

tokspec check openai-community/gpt2 --subject 'cmd:python tokenizers_adapter.py'
"""

import json
import sys

import tokenizers


def each(inputs, answer, request):
    for input in inputs:
        try:
            yield answer(input, request)
        except Exception as error:
            yield {"error": str(error)}


def encode(text, request):
    tokenizer.encode_special_tokens = not request["parse_special"]
    return tokenizer.encode(text, add_special_tokens=request["add_special"]).ids


def decode(ids, request):
    return tokenizer.decode(ids, skip_special_tokens=request["skip_special"])


for line in sys.stdin:
    request = json.loads(line)
    if request["op"] == "start":
        tokenizer = tokenizers.Tokenizer.from_file(request["model"])
        tokenizer.no_truncation()
        tokenizer.no_padding()
        can = ["encode", "plain", "add_special", "decode", "skip_special"]
        reply = {"name": "tokenizers", "version": tokenizers.__version__, "can": can}
    elif request["op"] == "encode":
        reply = {"ids": list(each(request["texts"], encode, request))}
    else:
        reply = {"texts": list(each(request["ids"], decode, request))}
    print(json.dumps(reply), flush=True)
