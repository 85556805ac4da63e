"""The types of a GGUF's tokens, including those that llama.cpp assigns by name."""

import re
from collections.abc import Mapping

from tokspec.impl.formats.gguf.keys import Keys, TokenType
from tokspec.impl.stages.added import AddedToken
from tokspec.impl.stages.decoders import byte_of
from tokspec.spec import implements

ATOMIC = (TokenType.CONTROL, TokenType.UNKNOWN, TokenType.USER_DEFINED)

_MARKER_SHAPE = re.compile(r"<\|.+\|>", re.DOTALL)
ENDS_BY_NAME = (
    "<|eot_id|> <|eot|> <|im_end|> <|end|> <|return|> <|call|> <|flush|> <|calls|> <end_of_turn> "
    "<|endoftext|> </s> <|eom_id|> <EOT> _<EOT> [EOT] [EOS] <|end_of_text|> <end_of_utterance> "
    "<eos> <turn|> <|tool_response> <｜end▁of▁sentence｜> [e~[ <|ifm|im_end|>"
).split()
"""llama.cpp ends an answer at each of these, and so makes it a control token."""
_ALWAYS_USER_DEFINED = ("<|channel|>", "<|message|>", "<|start|>", "<|constrain|>")
_CONTROL_FOR_ROLE = {
    "fim_pre": "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> "
    "<|code_prefix|> <|prefix|> <|plamo:fim_prefix|>",
    "fim_suf": "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> "
    "<|code_suffix|> <|suffix|> <|plamo:fim_suffix|>",
    "fim_mid": "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> "
    "<|code_middle|> <|middle|> <|plamo:fim_middle|>",
    "fim_pad": "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    "fim_rep": "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    "fim_sep": "<|file_sep|> <|plamo:file_separator|>",
}
_KEEP_S_NORMAL = ("<|tool_response>", '<rfl:parameter name="')
_LSTRIP_PRES = ("jina-v2-de", "jina-v2-es", "jina-v2-code", "mmbert")
_LSTRIP_ARCHITECTURES = ("nomic-bert-moe", "jina-bert-v3")
_PHI3_UNSTRIPPED = ("<unk>", "<s>", "<|endoftext|>")


def stated_types(keys: Keys) -> list[int]:
    return list(keys.types or map(_type_by_shape, keys.tokens))


def retyped(keys: Keys, ids: Mapping[str, int], types: list[int]) -> str:
    """List the tokens whose type is not the stated one, each as its id and the stated type."""
    stated = stated_types(keys)
    changed = sorted(
        id for id in map(ids.__getitem__, forced_types(keys, ids)) if stated[id] != types[id]
    )
    names = {int(type): type.name for type in TokenType}
    return ", ".join(f"{id} {names.get(stated[id], 'NORMAL')}" for id in changed)


@implements("GGUF-2")
def token_types(keys: Keys, ids: Mapping[str, int]) -> list[int]:
    types = stated_types(keys)
    for text, type in forced_types(keys, ids).items():
        if (types[ids[text]], type) != (TokenType.UNKNOWN, TokenType.CONTROL):
            types[ids[text]] = type
    return types


def _type_by_shape(text: str) -> TokenType:
    if _MARKER_SHAPE.fullmatch(text):
        return TokenType.CONTROL
    return TokenType.NORMAL if byte_of(text) is None else TokenType.BYTE


@implements("GGUF-4")
def forced_types(keys: Keys, ids: Mapping[str, int]) -> dict[str, TokenType]:
    """Return the tokens that have a type because of their text, whatever the file says."""
    control = list(ENDS_BY_NAME)
    if keys.text("pre") == "flint":
        control += ["<|user|>", "<|observation|>"]
    for role, names in _CONTROL_FOR_ROLE.items():
        present = [name for name in names.split() if name in ids]
        # Among several, llama.cpp takes whichever its hash table lists first: that is no rule.
        if len(present) == 1 and keys.roles.get(role, len(keys.tokens)) >= len(keys.tokens):
            control += present
    forced = dict.fromkeys(control, TokenType.CONTROL)
    forced |= dict.fromkeys(_ALWAYS_USER_DEFINED, TokenType.USER_DEFINED)
    if ("<|call|>" in ids or "<|calls|>" in ids) and ("<|return|>" in ids or "<|flush|>" in ids):
        forced["<|end|>"] = TokenType.USER_DEFINED
    if any(name in ids for name in _KEEP_S_NORMAL):
        forced["</s>"] = TokenType.NORMAL
    return {text: type for text, type in forced.items() if text in ids}


@implements("GGUF-2", "GGUF-4")
def added_tokens(keys: Keys, types: list[int]) -> list[AddedToken]:
    name, pre = keys.text("general.name").lower(), keys.text("pre")
    architecture = keys.text("general.architecture")
    lstripped, rstrips = None, False
    if any(part in pre for part in _LSTRIP_PRES) or architecture in _LSTRIP_ARCHITECTURES:
        lstripped = "<mask>"
    elif "phi-3" in name or "phi3" in name:
        rstrips = True
    elif "modern-bert" in name:
        lstripped = "[MASK]"
    return [
        AddedToken(
            id,
            text,
            special=type != TokenType.USER_DEFINED,
            lstrip=text == lstripped,
            rstrip=rstrips and text not in _PHI3_UNSTRIPPED,
        )
        for id, (text, type) in enumerate(zip(keys.tokens, types, strict=True))
        if type != TokenType.NORMAL and type in ATOMIC
    ]
