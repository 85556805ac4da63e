import pytest
import sentencepiece
from hypothesis import given, settings
from hypothesis import strategies as st

from support import checks
from support.documents import bpe, document, ours
from tokspec import corpora
from tokspec.impl import reference
from tokspec.impl.errors import EncodeError
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.tokenizer import Tokenizer

BUILT_IN = {name: Tokenizer(load_definition(corpora.builtin(name))) for name in corpora.BUILTINS}


@checks("DEC-11")
@settings(max_examples=300)
@given(
    st.sampled_from(corpora.BUILTINS), st.lists(st.integers(-5, 400), max_size=12), st.booleans()
)
def test_the_chunks_of_any_ids_join_to_their_text(name, numbers, skip_special):
    tokenizer = BUILT_IN[name]
    ids = [number % tokenizer.vocab_size for number in numbers]
    chunks = tokenizer.stream(ids, skip_special)
    assert (len(chunks), "".join(chunks)) == (len(ids), tokenizer.decode(ids, skip_special))


@checks("DEC-11")
@pytest.mark.parametrize("name", ["bytes.json", "spm.gguf", "spm.model"])
def test_a_character_comes_out_whole_with_its_last_byte(name):
    stream = BUILT_IN[name].decode_stream()
    chunks = [stream.step(id) for id in BUILT_IN[name].encode("a\U00100000")]
    assert (chunks, stream.finish()) == (["a", "", "", "", "\U00100000"], "")


@checks("DEC-11")
def test_a_decoder_that_treats_the_last_token_apart_is_not_streamed_too_early():
    replace = {"type": "Replace", "pattern": {"Regex": r"a\z"}, "content": "x"}
    steps = [{"type": "BPEDecoder", "suffix": "b"}, replace]
    tokenizer = ours(document(model=bpe(), decoder={"type": "Sequence", "decoders": steps}))
    assert "".join(tokenizer.stream([4, 4])) == "a x"


@checks("DEC-11", "PROP-7")
@pytest.mark.parametrize("name", corpora.BUILTINS)
def test_a_long_run_is_streamed_without_decoding_it_all_again(name, monkeypatch):
    tokenizer, windows = BUILT_IN[name], []
    filler = next(id for token in ("Ġ", "▁", "##a") if (id := tokenizer.token_to_id(token)))
    ids = ([filler] * 200 + tokenizer.encode("the end")) * 2
    text, decode_tokens = tokenizer.decode(ids), reference.decode_tokens

    def watched(definition, tokens):
        windows.append(len(tokens))
        return decode_tokens(definition, tokens)

    monkeypatch.setattr(reference, "decode_tokens", watched)
    assert "".join(tokenizer.stream(ids)) == text
    assert max(windows) < 50


@checks("DEC-10")
@pytest.mark.parametrize("skip_special", [False, True])
def test_in_a_sentencepiece_model_a_control_token_ends_a_run_of_bytes(skip_special):
    tokenizer = BUILT_IN["spm.model"]
    ids = list(map(tokenizer.token_to_id, ["<0xDD>", "</s>", "<0x9F>"]))
    oracle = sentencepiece.SentencePieceProcessor(model_file=str(corpora.builtin("spm.model")))
    assert tokenizer.decode(ids, skip_special) == oracle.decode(ids) == "\ufffd\ufffd"


@checks("DEC-1")
@pytest.mark.parametrize("id", [-1, 10**6])
def test_an_id_that_no_token_has_is_an_error(id):
    with pytest.raises(EncodeError, match=f"{id} is not an id of this vocabulary"):
        BUILT_IN["bytes.json"].decode_stream().step(id)
