"""Answer with AutoTokenizer's ids, under an interpreter that has either version of transformers."""

import json
import sys


def answer(loaded, asked):
    """Return the ids of a list of texts both ways, or the lists of one call, given as a dict."""
    if isinstance(asked, dict):
        return dict(loaded(**asked, return_token_type_ids=True, return_attention_mask=True))
    return [[loaded.encode(t, add_special_tokens=a) for t in asked] for a in (False, True)]


if __name__ == "__main__":
    import transformers

    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    replies, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        model, texts = json.loads(line)
        try:
            loaded = transformers.AutoTokenizer.from_pretrained(model, trust_remote_code=False)
            reply = answer(loaded, texts)
        except Exception as error:
            reply = repr(error)
        print(json.dumps(reply), file=replies, flush=True)
