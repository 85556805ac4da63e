"""The tokenizer classes of transformers that are reproduced, and which one a folder gets."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from tokspec.impl.definition import Format
from tokspec.impl.formats.companions import ROLES
from tokspec.impl.formats.folders import pipelines
from tokspec.impl.formats.folders.pipelines import Charsmap, Pipeline
from tokspec.impl.formats.folders.settings import Settings
from tokspec.impl.stages.steps import Rewrite
from tokspec.spec import implements

Version = Literal[4, 5]
"""A major version of transformers."""
_END = "<|endoftext|>"
_ENDS = dict.fromkeys(("bos", "eos", "unk"), _END)
_FAIRSEQ = dict(zip(ROLES, "<s> </s> <unk> </s> <pad> <s> <mask>".split(), strict=True))
_BRACKETS = {role: f"[{role.upper()}]" for role in ROLES[2:]}
_AROUND = (("cls",), ("sep",))
_BERT_PAIR = "cls A sep B:1 sep:1"
_ROBERTA_PAIR = "cls A sep sep B sep"


@dataclass(frozen=True)
class TokenizerClass:
    """What a class does with the files and the settings that it is given."""

    name: str
    """Without `Tokenizer`."""
    model: Literal["BPE", "WordPiece", "Unigram", ""] = ""
    format: Format | None = None
    """What it reads when there is no tokenizer.json."""
    pipeline: Callable[[Settings, Charsmap], Pipeline] | None = None
    """What transformers 5 builds, even beside a tokenizer.json."""
    roles: dict[str, str] = field(default_factory=dict)
    more_special_tokens: tuple[str, ...] = ()
    template: tuple[tuple[str, ...], tuple[str, ...]] | None = None
    """The roles before and after a text, if no setting changes them."""
    type_ids: tuple[int, ...] = ()
    """Those of `template`, as in `Template`."""
    pair: str = ""
    """The pair template that goes with `template`: roles, A and B, with type ids after a colon."""
    pair_in_4: str = ""
    """The same in transformers 4, if that differs."""
    pad_type_id: int = 0
    adds_bos: bool | None = None
    """The default of `add_bos_token`, if transformers 4 always builds the template from it."""
    mask_strips_in: tuple[Version, ...] = ()
    """The versions in which a mask token that is given as a string gets `lstrip`."""
    first_pieces: tuple[str, ...] = ()
    """The tokens that stand in place of the first `replaced_pieces` of a SentencePiece model."""
    replaced_pieces: int = 0
    unk_id: int | None = None
    """The id that transformers 5 takes for a Unigram model's unk, whatever the file says."""
    before_pieces: Callable[[Settings], tuple[Rewrite, ...]] = lambda _: ()
    """What it does to a text before SentencePiece's own normalizer."""

    def __str__(self) -> str:
        return f"{self.name}Tokenizer"


GENERIC = TokenizerClass("PreTrained")
GPT2 = TokenizerClass("GPT2", "BPE", "vocab.json", pipelines.gpt2, _ENDS)
GPT_NEOX = replace(GPT2, name="GPTNeoX", format=None, pipeline=pipelines.gpt_neox, adds_bos=False)
WHISPER = replace(GPT2, name="Whisper")
QWEN2 = replace(
    GPT2, name="Qwen2", pipeline=pipelines.qwen2, roles=dict.fromkeys(("eos", "unk", "pad"), _END)
)
QWEN3_5 = replace(QWEN2, name="Qwen3_5", pipeline=pipelines.qwen3_5)
ROBERTA = replace(
    GPT2, name="Roberta", roles=_FAIRSEQ, template=_AROUND, pair=_ROBERTA_PAIR, mask_strips_in=(4,)
)
BERT = TokenizerClass(
    "Bert", "WordPiece", "vocab.txt", pipelines.bert, _BRACKETS, template=_AROUND, pair=_BERT_PAIR
)
MPNET = replace(
    BERT,
    name="MPNet",
    roles=_FAIRSEQ | {"unk": "[UNK]"},
    pair=_ROBERTA_PAIR,
    pair_in_4="cls A sep sep B:1 sep:1",
    mask_strips_in=(4, 5),
)
LLAMA = TokenizerClass(
    name="Llama",
    model="BPE",
    format="SentencePiece",
    pipeline=pipelines.llama,
    roles={role: _FAIRSEQ[role] for role in ("bos", "eos", "unk")},
    adds_bos=True,
)
GEMMA = replace(
    LLAMA,
    name="Gemma",
    pipeline=pipelines.gemma,
    roles={role: f"<{role}>" for role in ("bos", "eos", "unk", "pad")},
)
T5 = TokenizerClass(
    name="T5",
    model="Unigram",
    format="SentencePiece",
    pipeline=pipelines.t5,
    roles={role: _FAIRSEQ[role] for role in ("eos", "unk", "pad")},
    template=((), ("eos",)),
    pair="A eos B eos",
    unk_id=2,
)
XLM_ROBERTA = replace(
    T5,
    name="XLMRoberta",
    pipeline=pipelines.xlm_roberta,
    roles=_FAIRSEQ,
    template=(("bos",), ("eos",)),
    pair="bos A eos eos B eos",
    mask_strips_in=(4,),
    first_pieces=("<s>", "<pad>", "</s>", "<unk>"),
    replaced_pieces=3,
    unk_id=3,
)
CAMEMBERT = replace(
    XLM_ROBERTA,
    name="Camembert",
    more_special_tokens=("<s>NOTUSED", "</s>NOTUSED", "<unk>NOTUSED"),
    mask_strips_in=(4, 5),
    first_pieces=("<s>NOTUSED", "<pad>", "</s>NOTUSED", "<unk>", "<unk>NOTUSED"),
    replaced_pieces=1,
    unk_id=None,
)
XLNET = replace(
    T5,
    name="XLNet",
    pipeline=pipelines.xlnet,
    roles=_FAIRSEQ | {"sep": "<sep>", "cls": "<cls>"},
    more_special_tokens=("<eop>", "<eod>"),
    template=((), ("sep", "cls")),
    type_ids=(0, 0, 2),
    pair="A sep B:1 sep:1 cls:2",
    pad_type_id=3,
    mask_strips_in=(4, 5),
    unk_id=0,
    before_pieces=pipelines.before_xlnet,
)
DEBERTA_V2 = replace(
    T5,
    name="DebertaV2",
    pipeline=pipelines.deberta_v2,
    roles=_BRACKETS | {"bos": "[CLS]", "eos": "[SEP]"},
    template=_AROUND,
    pair=_BERT_PAIR,
    unk_id=None,
    before_pieces=pipelines.before_deberta_v2,
)
ALBERT = replace(
    DEBERTA_V2,
    name="Albert",
    pipeline=pipelines.albert,
    roles=DEBERTA_V2.roles | {"unk": "<unk>", "pad": "<pad>"},
    mask_strips_in=(4,),
    unk_id=1,
    before_pieces=pipelines.before_albert,
)

# Each with the names of the classes that do the same, and the model types that get it.
_TABLE = (
    (GENERIC, "TokenizersBackend", "falcon glm4 gpt_oss modernbert nemotron pixtral smollm3"),
    (GPT2, "", "gpt2 gpt_bigcode gpt_neo gptj granite granitemoe olmo3 opt starcoder2"),
    (GPT_NEOX, "", "gpt_neox falcon_mamba mamba mamba2 mpt olmo olmo2 olmoe rwkv stablelm"),
    (WHISPER, "", "whisper"),
    (QWEN2, "", "qwen2 qwen2_5_vl qwen2_moe qwen2_vl qwen3 qwen3_moe qwen3_next qwen3_vl"),
    (QWEN3_5, "", "qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen3_5_text"),
    (ROBERTA, "Bart Longformer", "roberta bart longformer"),
    (
        BERT,
        "DistilBert Electra MobileBert SqueezeBert ConvBert",
        "bert distilbert electra mobilebert squeezebert convbert ernie nomic_bert",
    ),
    (MPNET, "", "mpnet"),
    (LLAMA, "", "llama mistral mistral3 mixtral phi3"),
    (GEMMA, "", "gemma gemma2 gemma3 gemma3_text gemma3n"),
    (T5, "", "t5"),
    (XLM_ROBERTA, "", "xlm-roberta xmod"),
    (CAMEMBERT, "", "camembert"),
    (XLNET, "", "xlnet"),
    (DEBERTA_V2, "", "deberta-v2"),
    (ALBERT, "", "albert"),
)
BY_NAME = {name: one for one, others, _ in _TABLE for name in (one.name, *others.split())}
_BY_MODEL_TYPE = {kind: one for one, _, kinds in _TABLE for kind in kinds.split()}
# For these model types transformers 5 passes over the class that the folder names.
_IMPOSED_IN_5 = {"qwen2": QWEN2} | dict.fromkeys(("qwen3_5", "qwen3_5_moe"), QWEN3_5)
_IMPOSED_IN_5 |= dict.fromkeys(
    "glm glm4 glm4_moe gpt_bigcode granite granitemoe granitemoehybrid internlm2 internlm3 jamba "
    "llava llava_next minicpm3 ministral ministral3 mistral mistral3 mixtral modernbert nemotron "
    "olmo2 olmo3 persimmon phi3 phimoe pixtral smolvlm stablelm umt5 xlm-roberta-xl".split(),
    GENERIC,
)


@implements("DIR-2")
def named_by(settings: Settings) -> TokenizerClass | None:
    """Return the class that a folder names or implies, or None if that is not a known one."""
    if name := settings.class_name:
        return BY_NAME.get(name.removesuffix("Fast").removesuffix("Tokenizer"))
    return _BY_MODEL_TYPE.get(settings.model_type) if settings.model_type else GENERIC


@implements("DIR-2")
def in_version_5(named: TokenizerClass, settings: Settings, *, byte_level: bool) -> TokenizerClass:
    is_passed_over = named is LLAMA and (byte_level or not settings.class_name)
    chosen = _IMPOSED_IN_5.get(settings.model_type, GENERIC if is_passed_over else named)
    more_roles = {GEMMA.name: {"mask": "<mask>"}, GPT_NEOX.name: {"pad": "<|padding|>"}}
    return replace(chosen, roles=chosen.roles | more_roles.get(chosen.name, {}))


@implements("DIR-4")
def keeps_the_json(kind: TokenizerClass, settings: Settings, format: str) -> bool:
    """Version 5 loads a whole tokenizer.json for a class that has no `__init__` of its own."""
    is_bare = kind.name == BERT.name and settings.class_name.startswith("ConvBert")
    return is_bare and format.startswith("tokenizer.json")
