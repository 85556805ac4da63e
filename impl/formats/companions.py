"""Read the files that transformers keeps beside a tokenizer: its settings and chat templates."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokspec.impl.definition import Definition, Notice
from tokspec.impl.errors import LoadError, brief
from tokspec.impl.formats import text_io
from tokspec.impl.formats.gguf.container import is_gguf
from tokspec.impl.formats.hf_json.nodes import Node
from tokspec.impl.formats.hf_json.reader import with_roles
from tokspec.spec import implements

CONFIG = "tokenizer_config.json"
SPECIAL_TOKENS_MAP = "special_tokens_map.json"
SETTINGS = (CONFIG, SPECIAL_TOKENS_MAP)
ADDED_TOKENS = "added_tokens.json"
MODEL_CONFIG = "config.json"
CHAT_TEMPLATES = ("chat_template.jinja", "chat_template.json")
MORE_CHAT_TEMPLATES = "additional_chat_templates"
"""The folder of the templates that have a name."""
GENERATION = "generation_config.json"
SENTENCE_CONFIG = "sentence_bert_config.json"
NAMES = (*SETTINGS, ADDED_TOKENS, MODEL_CONFIG, *CHAT_TEMPLATES, GENERATION, SENTENCE_CONFIG)
MERGES = "merges.txt"
ROLES = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")
_SERVER_REPLIES = (
    *("entry not found", "repository not found", "404: not found", "not found"),
    *("invalid username or password", "access to model", '{"error"'),
)


@contextmanager
def about(name: object) -> Iterator[None]:
    """Put the name of a file in front of whatever goes wrong with it."""
    try:
        yield
    except LoadError as error:
        if str(error).startswith((f"{name}:", f"{name} ")):
            raise
        raise type(error)(f"{name}: {error}") from None
    except OSError as error:
        raise LoadError(f"{name}: it cannot be read ({error.strerror or error})") from None


def read_object(path: Path) -> dict[str, Any]:
    """Return the JSON object in a file, or an empty one if there is no such file."""
    with about(path.name):
        if not path.is_file():
            return {}
        text = text_io.read_text(path)
        refuse_stand_in(text)
        return Node(text_io.parse_json(text)).fields


def own_config(path: Path) -> Path:
    """Where tokenizers share a folder, `name.json` may have a `name.tokenizer_config.json`."""
    return path.with_name(f"{path.stem[:200]}.{CONFIG}")


def beside(path: Path) -> list[Path]:
    """Return every place where a reader may look for a file that belongs with this one."""
    names = (*NAMES, MERGES)
    return [*map(path.with_name, names), own_config(path), *_named_template_files(path.parent)]


def _named_template_files(folder: Path) -> list[Path]:
    return sorted((folder / MORE_CHAT_TEMPLATES).glob("[!.]*.jinja"))


def config_beside(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    return read_object(own_config(path)) or read_object(path.with_name(CONFIG))


def refuse_stand_in(text: str) -> None:
    """Name what a failed download leaves in place of a file."""
    head = text[:1000].lstrip().lower()
    if not text or text.isspace():
        raise LoadError("it is empty; download it again")
    if head.startswith("version https://git-lfs"):
        raise LoadError("it is a Git LFS pointer, not the file itself; run `git lfs pull`")
    if re.match(r"(<\?xml.*?>\s*|<!--.*?-->\s*){0,5}<(!doctype html|html[\s>])", head, re.DOTALL):
        raise LoadError(
            "it is a saved HTML page, not the file itself; download the raw file (on the Hub, "
            "from /resolve/ and not from /blob/)"
        )
    if head.startswith(_SERVER_REPLIES) and len(text) < 1000 and text.count("\n") < 3:
        raise LoadError(
            f"it holds a server's error message, {brief(text.strip())}; check the address and "
            "your access, and download it again"
        )


def content_of(value: object) -> str | None:
    """Return the text of a token, which a setting gives as a string or as an object."""
    content = value.get("content") if isinstance(value, dict) else value
    return content if isinstance(content, str) else None


def with_companions(definition: Definition, path: Path) -> Definition:
    """Add what chats need. None of it bears on the ids of a text, so a bad file is a warning."""
    notices: list[Notice] = []
    source = definition.source
    try:
        config = read_object(path.with_name(SPECIAL_TOKENS_MAP)) | config_beside(path)
        source = source.with_chat_templates(_chat_templates(path.parent, config))
    except LoadError as error:
        config = {}
        notices.append(Notice("warning", f"no chat template or roles were read, because {error}"))
    try:
        source = replace(source, stop_ids=_stop_ids(path.with_name(GENERATION)))
    except LoadError as error:
        notices.append(Notice("warning", f"no stop tokens were read, because {error}"))
    tokens = _named_tokens(config)
    source = replace(source, named_tokens=tokens, notices=(*source.notices, *notices))
    named = {role: text for role in ROLES if (text := tokens.get(f"{role}_token"))}
    return with_roles(replace(definition, source=source), named)


def _named_tokens(config: dict[str, Any]) -> dict[str, str | None]:
    extra = config.get("extra_special_tokens")
    named = {key: value for key, value in config.items() if key.endswith("_token")}
    named |= extra if isinstance(extra, dict) else {}
    return {
        key: content_of(v) for key, v in named.items() if v is None or content_of(v) is not None
    }


def _stop_ids(path: Path) -> tuple[int, ...] | None:
    stated = read_object(path).get("eos_token_id")
    ids = stated if isinstance(stated, list) else [] if stated is None else [stated]
    if any(type(id) is not int for id in ids):
        raise LoadError(f"{path.name}: eos_token_id is {brief(stated)}, not an id or a list of ids")
    return tuple(ids) or None


@implements("CHAT-1")
def _chat_templates(folder: Path, config: dict[str, Any]) -> dict[str, str]:
    files = {"default": folder / "chat_template.jinja"}
    files |= {path.stem: path for path in _named_template_files(folder)}
    if found := {name: _template_text(path) for name, path in files.items() if path.is_file()}:
        return found
    return _templates_in(config) or _templates_in(read_object(folder / "chat_template.json"))


def _template_text(path: Path) -> str:
    with about(path.name):
        text = text_io.read_text(path)
        if text.strip():
            refuse_stand_in(text)
        return text.replace("\r\n", "\n")


def _templates_in(settings: dict[str, Any]) -> dict[str, str]:
    found = settings.get("chat_template")
    if isinstance(found, list):
        entries = (entry for entry in found if isinstance(entry, dict))
        found = {str(entry.get("name")): entry.get("template") for entry in entries}
    named = found if isinstance(found, dict) else {"default": found}
    return {name: text for name, text in named.items() if isinstance(text, str) and text}


def read_chat_templates(path: Path) -> dict[str, str]:
    """Return the templates in a file that a user names: Jinja source, or settings that hold it."""
    with about(path):
        if path.is_dir() or is_gguf(path):
            raise LoadError("it is not a template; name a file of Jinja, or JSON that holds one")
        text = text_io.read_text(path)
        if not text.strip():
            raise LoadError("it is empty; name a file that holds a chat template")
        refuse_stand_in(text)
        if path.suffix.lower() != ".json":
            return {"default": text.replace("\r\n", "\n")}
        if found := _templates_in(Node(text_io.parse_json(text)).fields):
            return found
        raise LoadError('it has no "chat_template"; name a file that holds one')
