"""Answer with AutoTokenizer's ids, under an interpreter that has either version of transformers."""

import json
import sys

if __name__ == "__main__":
    import transformers

    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    replies, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        model, texts = json.loads(line)
        try:
            loaded = transformers.AutoTokenizer.from_pretrained(model, trust_remote_code=False)
            reply = [[loaded.encode(t, add_special_tokens=a) for t in texts] for a in (False, True)]
        except Exception as error:
            reply = repr(error)
        print(json.dumps(reply), file=replies, flush=True)
