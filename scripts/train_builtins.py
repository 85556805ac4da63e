"""Train the built-in tokenizers in corpora/models on the texts in corpora/pages.

The files are written by tokenizers, sentencepiece and gguf, so that they test our readers.
Usage: python scripts/train_builtins.py
"""

import io
import json
import string
import tempfile
from pathlib import Path
from typing import Any

import gguf
import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from tokspec import corpora
from tokspec.impl.formats.split_patterns import QWEN2

MARKER = "\u2581"
NORMAL, UNKNOWN, CONTROL, USER_DEFINED = 1, 2, 3, 4
CHAT_TEMPLATE = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n<think>\\n' }}{% endif %}"
)
# tokenizers and sentencepiece apply a charsmap differently when a mark follows a short key.
# No mark attaches to a control character, and the bold letters are too long to be affected.
REWRITES = {0x9: 0x20, 0xA: 0x20} | {0x1D41A + n: ord("a") + n for n in range(26)}


def save_gguf(name: str, kind: str, tokens: list[str], types: list[int], **keys: Any) -> None:
    writer = gguf.GGUFWriter(corpora.builtin(f"{name}.gguf"), "llama")
    writer.add_name(f"tokspec {name}")
    writer.add_tokenizer_model(kind)
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    for key, value in keys.items():
        getattr(writer, f"add_{key}")(value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


def save_json(name: str, tokenizer: Tokenizer) -> None:
    document = json.dumps(json.loads(tokenizer.to_str()), ensure_ascii=False)
    corpora.builtin(f"{name}.json").write_text(document + "\n", encoding="utf-8")


def tokens_of(tokenizer: Tokenizer) -> list[str]:
    return [tokenizer.id_to_token(id) for id in range(tokenizer.get_vocab_size())]


def byte_level(texts: list[str]) -> None:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(QWEN2), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=2000, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(texts, trainer)
    size = tokenizer.get_vocab_size()
    tokenizer.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ("<think>", "</think>")])
    save_json("bytes", tokenizer)
    save_gguf(
        "bytes",
        "gpt2",
        tokens_of(tokenizer),
        [NORMAL] * size + [CONTROL] * 3 + [USER_DEFINED] * 2,
        tokenizer_pre="qwen2",
        token_merges=[" ".join(pair) for pair in json.loads(tokenizer.to_str())["model"]["merges"]],
        bos_token_id=size,
        pad_token_id=size,
        eos_token_id=size + 2,
        add_bos_token=False,
        chat_template=CHAT_TEMPLATE,
    )
    config = {"eos_token": "<|im_end|>", "pad_token": "<|endoftext|>"}
    path = corpora.builtin("bytes.json").with_suffix(".tokenizer_config.json")
    path.write_text(json.dumps(config | {"chat_template": CHAT_TEMPLATE}, indent=2) + "\n")


def train_sentencepiece(texts: list[str], **options: Any) -> Any:
    written = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(line for text in texts for line in text.splitlines()),
        model_writer=written,
        required_chars=string.ascii_letters + string.digits + string.punctuation,
        character_coverage=0.98,
        hard_vocab_limit=False,
        num_threads=1,
        minloglevel=2,
        **options,
    )
    return ModelProto.FromString(written.getvalue())


def save_sentencepiece(name: str, kind: str, proto: Any, **keys: Any) -> None:
    corpora.builtin(f"{name}.model").write_bytes(proto.SerializeToString())
    save_gguf(
        name,
        kind,
        [piece.piece for piece in proto.pieces],
        [piece.type for piece in proto.pieces],
        token_scores=[piece.score for piece in proto.pieces],
        unk_token_id=0,
        add_space_prefix=True,
        **keys,
    )


def marker_decoder() -> Any:
    unmark = decoders.Replace(MARKER, " ")
    return decoders.Sequence(
        [unmark, decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )


def spm(texts: list[str]) -> None:
    proto = train_sentencepiece(
        texts,
        model_type="bpe",
        vocab_size=1800,
        byte_fallback=True,
        split_digits=True,
        allow_whitespace_only_pieces=True,
        remove_extra_whitespaces=False,
        normalization_rule_name="identity",
    )
    save_sentencepiece("spm", "llama", proto, bos_token_id=1, eos_token_id=2, add_bos_token=True)
    ids = {piece.piece: id for id, piece in enumerate(proto.pieces)}
    normal = [piece.piece for piece in proto.pieces if piece.type == NORMAL]
    halves = [(text[:at], text[at:]) for text in normal for at in range(1, len(text))]
    merges = [(left, right) for left, right in halves if left in ids and right in ids]
    model = models.BPE(ids, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend(MARKER), normalizers.Replace(" ", MARKER)]
    )
    tokenizer.decoder = marker_decoder()
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A", "<s> $A <s>:1 $B:1", [("<s>", 1)]
    )
    save_json("spm", tokenizer)


def unigram(texts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        rules = Path(folder, "rules.tsv")
        rules.write_text("".join(f"{key:X}\t{value:X}\n" for key, value in REWRITES.items()))
        proto = train_sentencepiece(
            texts, vocab_size=1200, bos_id=-1, eos_id=-1, normalization_rule_tsv=str(rules)
        )
    proto.normalizer_spec.ClearField("normalization_rule_tsv")
    for piece in proto.pieces:
        piece.score = round(piece.score * 64) / 64  # sums are then the same in 32 and 64 bits
    # In a tokenizer.json, plain text can produce anything in the model's vocabulary. So the
    # control tokens stay outside it, and `<unk>` costs more than spelling it out does.
    scored = [("<unk>", -200.0)] + [(piece.piece, piece.score) for piece in proto.pieces[1:]]
    eos = proto.trainer_spec.eos_id = len(scored)
    proto.trainer_spec.pad_id = eos + 1
    for text in ("</s>", "<pad>"):
        proto.pieces.add(piece=text, type=CONTROL)
    charsmap = proto.normalizer_spec.precompiled_charsmap
    save_sentencepiece(
        "unigram",
        "t5",
        proto,
        eos_token_id=eos,
        pad_token_id=eos + 1,
        add_eos_token=True,
        remove_extra_whitespaces=True,
        precompiled_charsmap=charsmap,
    )
    tokenizer = Tokenizer(models.Unigram(scored, 0, False))
    tokenizer.normalizer = normalizers.Sequence(
        [
            normalizers.Precompiled(charsmap),
            normalizers.Replace(Regex(r"\A +|(?<= ) +"), ""),
            normalizers.Prepend(MARKER),
            normalizers.Replace(" ", MARKER),
            normalizers.Replace(Regex(rf"(?<!{MARKER}){MARKER}++\z"), ""),
        ]
    )
    tokenizer.decoder = marker_decoder()
    tokenizer.add_special_tokens(["<unk>", "</s>", "<pad>"])
    tokenizer.post_processor = processors.TemplateProcessing(
        "$A </s>", "$A </s> $B </s>", [("</s>", eos)]
    )
    save_json("unigram", tokenizer)


def word_piece(texts: list[str]) -> None:
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    trainer = trainers.WordPieceTrainer(vocab_size=1800, show_progress=False)
    tokenizer.train_from_iterator(texts, trainer)
    plain = string.ascii_lowercase + string.digits
    learned = {*tokens_of(tokenizer), *plain, *string.punctuation, *("##" + c for c in plain)}
    tokens = specials + sorted(learned, key=lambda token: (len(token.removeprefix("##")), token))
    tokenizer.model = models.WordPiece({t: id for id, t in enumerate(tokens)}, unk_token="[UNK]")
    tokenizer.add_special_tokens(specials)
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    save_json("wordpiece", tokenizer)
    words = tokens[len(specials) :]
    save_gguf(
        "wordpiece",
        "bert",
        specials + [word[2:] if word.startswith("##") else MARKER + word for word in words],
        [CONTROL] * len(specials) + [NORMAL] * len(words),
        **{f"{role}_token_id": id for id, role in enumerate(("pad", "unk", "bos", "sep", "mask"))},
    )


if __name__ == "__main__":
    for train in (byte_level, spm, unigram, word_piece):
        train(list(corpora.texts().values()))
