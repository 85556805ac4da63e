"""The spec's examples of folders, on the reference and on both versions of transformers."""

import pytest

from support import spec_files
from support.folders import CONFIG, auto_tokenizer_of, folder_of, warnings_of
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.tokenizer import Tokenizer
from tokspec.spec import clauses

EXAMPLES = pytest.mark.parametrize(
    "body",
    [
        pytest.param(example.body, id=f"{example.clause}/{example.name}")
        for clause in clauses().values()
        for example in clause.examples
        if example.body.keys() >= {"settings", "ids"}
    ],
)
PIECES = {"XLMRobertaTokenizer": "sentencepiece.bpe.model", "LlamaTokenizer": "tokenizer.model"}


def written(body, folder):
    (format,) = spec_files.formats_of(body)
    rest = {key: value for key, value in body.items() if key not in ("settings", "warns")}
    file = spec_files.write(rest, format, folder)
    name = "tokenizer.json" if format == "json" else "tokenizer.model"
    if format == "sentencepiece":
        name = PIECES[body["settings"][CONFIG]["tokenizer_class"]]
    file.path.rename(folder / name)
    return folder_of(folder, body["settings"]), file.options


@EXAMPLES
def test_the_reference_gives_the_ids_and_only_the_warning_named(body, tmp_path):
    folder, options = written(body, tmp_path)
    definition = load_definition(folder, pattern=options.get("pattern"))
    encode, add_special = Tokenizer(definition).encode, body.get("add_special", False)
    assert {text: encode(text, add_special=add_special) for text in body["ids"]} == body["ids"]
    said = " ".join(warnings_of(definition))
    assert body["warns"] in said if "warns" in body else said == ""


@pytest.fixture(scope="module", params=[4, 5])
def authority(request):
    with auto_tokenizer_of(request.param) as ask:
        yield f"transformers {request.param}", ask


@EXAMPLES
def test_transformers_gives_the_ids_unless_said_not_to(body, authority, tmp_path):
    name, ask = authority
    reply = ask(written(body, tmp_path)[0], [*body["ids"]])
    given = reply if isinstance(reply, str) else reply[body.get("add_special", False)]
    assert (given != [*body["ids"].values()]) == (name in body.get("unlike", ())), given
