"""Small models that state pairs, padding and trimming, and a subject that wraps tokenizers."""

import json

import tokenizers

from support.planted import runner_for
from tokspec import corpora
from tokspec.loading import read_model
from tokspec.oracles.transport.in_process import open_factory
from tokspec.properties.inputs.sweeps import SWEEPS
from tokspec.properties.model_context import ModelContext
from tokspec.runner import check_run

OWN_SWEEPS = ("offsets", "prepared inputs")


def padding(token, id, length=None, type_id=0):
    strategy = {"Fixed": length} if length else "BatchLongest"
    fields = {"strategy": strategy, "direction": "Right", "pad_type_id": type_id}
    return fields | {"pad_id": id, "pad_token": token}


def truncation(length):
    return {"max_length": length, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}


ROBERTA = {
    "type": "RobertaProcessing",
    "cls": ["<|im_start|>", 2001],
    "sep": ["<|im_end|>", 2002],
    "trim_offsets": True,
    "add_prefix_space": False,
}
KINDS = {
    "bert": ("wordpiece.json", {"padding": padding("[MASK]", 4)}),
    "roberta": ("bytes.json", {"post_processor": ROBERTA}),
    "prefixed": (
        "bytes.json",
        {
            "post_processor": ROBERTA,
            "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True},
        },
    ),
    "gpt": ("bytes.json", {}),
    "composes": ("bytes.json", {"normalizer": {"type": "NFC"}}),
    "t5": ("unigram.json", {}),
    "drops": ("spm.json", {}),
}


def model(folder, kind="bert", settings=None, **sections):
    """Write a built-in tokenizer with other sections, and `settings` files beside it."""
    name, own = KINDS[kind]
    document = json.loads(corpora.builtin(name).read_text("utf-8")) | own | sections
    if kind == "roberta":
        document["padding"] = document.get("padding") or padding("<|endoftext|>", 2000)
    if kind == "drops":
        document["model"] |= {"byte_fallback": False, "unk_token": None}
    (folder := folder / kind).mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps(document))
    for file, content in (settings or {}).items():
        (folder / file).write_text(json.dumps(content))
    return ModelContext(read_model(str(folder if settings else folder / "tokenizer.json")))


class Port:
    """A right subject. A test overrides one method to break it."""

    name = "port"

    def __init__(self, path, roles):
        self.plain, self.fitting = (tokenizers.Tokenizer.from_file(path) for _ in range(2))
        self.pad_id = self.plain.token_to_id(roles["pad_token"]) if "pad_token" in roles else None
        self.plain.no_truncation()
        self.plain.no_padding()

    def encode(self, text, add_special=False):
        return self.plain.encode(text, add_special_tokens=add_special).ids

    def offsets(self, text, add_special=False):
        return self.plain.encode(text, add_special_tokens=add_special)

    def prepare(
        self, text, second=None, *, max_length, truncation, truncation_side, pad_to, padding_side
    ):
        self.fitting.no_truncation()
        self.fitting.no_padding()
        if max_length is not None:
            self.fitting.enable_truncation(
                max_length, strategy=truncation, direction=truncation_side
            )
        if pad_to is not None:
            self.fitting.enable_padding(direction=padding_side, pad_id=self.pad_id, length=pad_to)
        return self.fitting.encode(text, second)


def checked(context, port, sweeps=OWN_SWEEPS):
    """Return the result of some sweeps of the quick profile on a subject in this process."""
    runner = runner_for(context, open_factory(port, context.definition))
    return check_run.run(runner, profile="quick", without={*SWEEPS, "growth"} - {*sweeps})
