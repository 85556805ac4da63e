"""Bring a tokenizer's files, and never its weights, from the Hugging Face Hub or a URL."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from tokspec.impl.definition import Notice
from tokspec.impl.errors import LoadError
from tokspec.impl.formats import companions, text_io
from tokspec.impl.sources import choose_file, downloads
from tokspec.impl.sources import gguf_header as gguf_remote

_NAME = r"[A-Za-z0-9][\w.-]*"
_HUB_ID = re.compile(
    rf"(?:hf://|hf\.co/|huggingface\.co/)?({_NAME}/{_NAME})(?:@([\w.%-]+))?(?:/([^:]*)|:([\w.-]+))?",
    re.ASCII,
)
_HUB_URL = re.compile(
    rf"https://(?:huggingface|hf)\.co/({_NAME}/{_NAME})"
    r"(?:/(?:blob|resolve|raw|tree)/([^/?#]+)(?:/([^?#]*))?|/?)(?:[?#].*)?",
    re.ASCII,
)
# The Hub's first models had no owner, and are still known by their short names.
_OLD_OWNERS = {
    "gpt2": "openai-community",
    "bert": "google-bert",
    "distilbert": "distilbert",
    "roberta": "FacebookAI",
    "xlm-roberta": "FacebookAI",
    "t5": "google-t5",
}
_OLD_ID = re.compile(
    rf"({'|'.join(_OLD_OWNERS)})(?:(?<=gpt2)|-(?:small|base|medium|large|xl)(?:-[a-z]+)*)"
)


class HubAddress(NamedTuple):
    """A repository on the Hub, with an optional revision, path and quantization tag."""

    repository: str
    revision: str | None = None
    inside: str = ""
    """A file or a folder of the repository."""
    tag: str = ""
    """Part of a GGUF's name, such as `Q4_K_M`."""


def hub_address(model: str) -> HubAddress | None:
    """Read `owner/name[@revision][/path or :tag]`, or the address of a page on the Hub."""
    if old := _OLD_ID.fullmatch(model):
        return HubAddress(f"{_OLD_OWNERS[old[1]]}/{model}")
    if page := _HUB_URL.fullmatch(model):
        return HubAddress(page[1], page[2] and unquote(page[2]), unquote(page[3] or "").strip("/"))
    if found := _HUB_ID.fullmatch(model):
        revision = found[2] and unquote(found[2])
        return HubAddress(found[1], revision, (found[3] or "").strip("/"), found[4] or "")
    return None


def from_hub(address: HubAddress) -> tuple[Path, tuple[Notice, ...]]:
    import huggingface_hub as hub

    repository, revision, inside, tag = address
    with _explained(repository):
        names = _listing(address)
        if inside in names:
            chosen, notices = inside, tuple[Notice, ...]()
        else:
            within = [name for name in names if name.startswith(f"{inside}/".lstrip("/"))]
            if inside and not within:
                raise LoadError(f"{repository} has no file or folder {inside}; check its name")
            found = [name for name in choose_file.candidates(within) if tag.lower() in name.lower()]
            place = f"{repository}/{inside}".rstrip("/") + (f":{tag}" if tag else "")
            chosen, notices = choose_file.choose(found, place)
        if chosen.lower().endswith(".gguf"):
            url = hub.hf_hub_url(repository, chosen, revision=revision)
            token = hub.get_token()
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            return gguf_remote.fetch_vocabulary(url, headers), notices
        path = PurePosixPath(chosen)
        if not choose_file.candidates([chosen]) and path.suffix not in (".json", ".txt"):
            raise LoadError(f"{repository}/{chosen} is not one of {choose_file.EXPECTED}")
        wanted = [*companions.SETTINGS, *companions.CHAT_TEMPLATES, companions.GENERATION]
        wanted += companions.OF_A_VOCABULARY if path.stem == "vocab" else ()
        beside = {str(path.with_name(companion)) for companion in wanted}
        templates = path.with_name(companions.MORE_CHAT_TEMPLATES)
        for name in names:
            if name in beside or (
                name.endswith(".jinja") and PurePosixPath(name).parent == templates
            ):
                hub.hf_hub_download(repository, name, revision=revision)
        return Path(hub.hf_hub_download(repository, chosen, revision=revision)), notices


def _listing(address: HubAddress) -> list[str]:
    """Return the repository's files; when the Hub is out of reach, those already downloaded."""
    import huggingface_hub as hub

    try:
        return hub.list_repo_files(address.repository, revision=address.revision)
    except Exception as error:  # the client's own errors differ from one release to the next
        for name in (address.inside, "tokenizer.json", companions.CONFIG):
            cached = hub.try_to_load_from_cache(address.repository, name, revision=address.revision)
            if isinstance(cached, str) and _status(error) not in (401, 403, 404):
                root = Path(cached).parents[name.count("/")]
                return [f.relative_to(root).as_posix() for f in root.rglob("*") if f.is_file()]
        raise


def _status(error: BaseException | None) -> int | None:
    if error is None:
        return None
    status: int | None = getattr(getattr(error, "response", None), "status_code", None)
    return status or _status(error.__cause__)


@contextmanager
def _explained(repository: str) -> Iterator[None]:
    try:
        yield
    except LoadError:
        raise
    except Exception as error:
        kind, status = type(error).__name__, _status(error)
        if kind == "GatedRepoError":
            message = (
                f"{repository} is gated on the Hugging Face Hub; accept its terms on its page, "
                "then run `hf auth login` or set HF_TOKEN"
            )
        elif kind == "RevisionNotFoundError":
            message = f"{repository} has no such revision on the Hugging Face Hub; check its name"
        elif status in (401, 403, 404) or kind == "HFValidationError":
            message = (
                f"{repository} is neither a file or folder here nor a model on the Hugging Face "
                "Hub that you may read; check the spelling, and for a private or gated model run "
                "`hf auth login`"
            )
        else:
            message = (
                f"{repository} is not a file or folder here, and the Hugging Face Hub could not "
                f"be asked for it ({f'HTTP {status}' if status else kind}); check the path, the "
                "network and HF_HUB_OFFLINE"
            )
        raise LoadError(message) from None


def from_url(url: str) -> Path:
    """Return a local copy of the file; of a GGUF, under any name, only the vocabulary."""
    name = downloads.file_name(url)
    if not name.lower().endswith(".gguf"):
        data = bytearray()
        with downloads.get(url, {}) as response:
            for chunk in response.iter_content(1 << 16):
                data += chunk
                if data.startswith(b"GGUF"):
                    break
                if len(data) > text_io.MAX_FILE_BYTES:
                    raise LoadError(
                        f"{downloads.public(url)} holds more than {text_io.MAX_FILE_BYTES:,} "
                        "bytes; name the tokenizer, not the weights"
                    )
            else:
                folder = downloads.cache_folder() / hashlib.sha256(data).hexdigest()[:16]
                return downloads.store(folder / (name or "tokenizer"), bytes(data))
    return gguf_remote.fetch_vocabulary(url, {})
