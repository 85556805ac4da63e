"""Read the files that transformers keeps beside a tokenizer: its settings and chat template."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokspec.impl.definition import Definition, Notice
from tokspec.impl.errors import LoadError, brief
from tokspec.impl.formats import text_io
from tokspec.impl.formats.hf_json.nodes import Node
from tokspec.impl.formats.hf_json.reader import with_roles

CONFIG = "tokenizer_config.json"
SETTINGS = (CONFIG, "special_tokens_map.json")
CHAT_TEMPLATES = ("chat_template.jinja", "chat_template.json")
OF_A_VOCABULARY = ("merges.txt", "added_tokens.json", "config.json")
"""Read only beside a vocab.json or a vocab.txt."""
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
    return [*map(path.with_name, (*SETTINGS, *CHAT_TEMPLATES, *OF_A_VOCABULARY)), own_config(path)]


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
    """Add the chat template and the roles. Neither bears on ids, so a bad file is a warning."""
    notices: list[Notice] = []
    try:
        config = read_object(path.with_name("special_tokens_map.json")) | config_beside(path)
        template = _chat_template(path.parent, config)
    except LoadError as error:
        config, template = {}, None
        notices.append(Notice("warning", f"no chat template or roles were read, because {error}"))
    notices += _only_in_config(definition, config)
    source = definition.source
    source = replace(
        source,
        chat_template=source.chat_template or template,
        notices=(*source.notices, *notices),
    )
    named = {role: text for role in ROLES if (text := content_of(config.get(f"{role}_token")))}
    return with_roles(replace(definition, source=source), named)


def _chat_template(folder: Path, config: dict[str, Any]) -> str | None:
    if (path := folder / "chat_template.jinja").is_file():
        with about(path.name):
            return text_io.read_text(path).replace("\r\n", "\n")
    holder = config if config.get("chat_template") else read_object(folder / "chat_template.json")
    found = holder.get("chat_template")
    if isinstance(found, list):
        named = [entry for entry in found if isinstance(entry, dict)]
        named.sort(key=lambda entry: entry.get("name") != "default")
        found = named[0].get("template") if named else None
    return found if isinstance(found, str) else None


def _only_in_config(definition: Definition, config: dict[str, Any]) -> Iterator[Notice]:
    listed = config.get("added_tokens_decoder")
    if not isinstance(listed, dict):
        return
    added = {token.content for token in definition.added}
    absent = [text for text in map(content_of, listed.values()) if text and text not in added]
    if absent:
        yield Notice(
            "not reproduced",
            f"{CONFIG} lists {len(absent):,} added token(s) that this file lacks, such as "
            f"{brief(absent[0])}; only transformers adds them",
        )
