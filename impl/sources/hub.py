"""Bring a tokenizer's files, and never its weights, from the Hugging Face Hub or a URL."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from tokspec.impl.definition import Notice
from tokspec.impl.errors import LoadError
from tokspec.impl.formats import companions, text_io
from tokspec.impl.sources import choose_file, downloads, gguf_header
from tokspec.impl.sources.choose_file import ModelFile

_NAME = r"[A-Za-z0-9][\w.-]*"
_REF = r"refs/(?:pr|convert|heads|tags)/"
_HUB_ID = re.compile(
    rf"(?:hf://|hf\.co/|huggingface\.co/)?({_NAME}/{_NAME})(?:@((?:{_REF})?[\w.%-]+))?"
    r"(?:/([^:]*))?(?::([\w.-]+))?",
    re.ASCII,
)
_HUB_URL = re.compile(
    rf"https://(?:huggingface|hf)\.co/({_NAME}/{_NAME})"
    rf"(?:/(?:blob|resolve|raw|tree)/((?:{_REF})?[^/?#]+)(?:/([^?#]*))?|/?)(?:[?#].*)?",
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
    """A GGUF's quantization, such as `Q4_K_M`, or `latest`."""


def hub_address(model: str) -> HubAddress | None:
    """Read `owner/name[@revision][/path][:tag]`, or the address of a page on the Hub."""
    if old := _OLD_ID.fullmatch(model):
        return HubAddress(f"{_OLD_OWNERS[old[1]]}/{model}")
    if page := _HUB_URL.fullmatch(model):
        return HubAddress(page[1], page[2] and unquote(page[2]), unquote(page[3] or "").strip("/"))
    if found := _HUB_ID.fullmatch(model):
        revision = found[2] and unquote(found[2])
        return HubAddress(found[1], revision, (found[3] or "").strip("/"), found[4] or "")
    return None


def from_hub(address: HubAddress) -> ModelFile:
    with _explained(address.repository):
        address, names, cached = _listing(address)
        repository, _, inside, tag = address
        if inside in names:
            chosen, notices = inside, tuple[Notice, ...]()
        else:
            within = [name for name in names if name.startswith(f"{inside}/".lstrip("/"))]
            if inside and not within:
                raise LoadError(f"{repository} has no file or folder {inside}; check its name")
            found, place = choose_file.candidates(within), f"{repository}/{inside}".rstrip("/")
            found = choose_file.with_tag(found, tag, place) if tag else found
            chosen, notices = choose_file.choose(found, place)
        path = cached.get(chosen) or _download(address, chosen, names)
    return ModelFile(path, repository, notices, is_folder=chosen != inside)


def _download(address: HubAddress, chosen: str, names: list[str]) -> Path:
    """Fetch a tokenizer file with the files that belong with it."""
    import huggingface_hub as hub

    repository, revision = address.repository, address.revision
    if chosen.lower().endswith(".gguf"):
        url, token = hub.hf_hub_url(repository, chosen, revision=revision), hub.get_token()
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        path = gguf_header.fetch_vocabulary(url, headers)
        record = _gguf_records(address) / hashlib.sha256(chosen.encode()).hexdigest()[:16]
        downloads.store(record, f"{chosen}\n{path.parent.name}/{path.name}".encode())
        return path
    file = PurePosixPath(chosen)
    if not choose_file.candidates([chosen]) and file.suffix not in (".json", ".txt"):
        raise LoadError(f"{repository}/{chosen} is not one of {choose_file.EXPECTED}")
    wanted = [*companions.NAMES, *[companions.MERGES] * (file.stem == "vocab")]
    beside = {str(file.with_name(companion)) for companion in wanted}
    templates = file.with_name(companions.MORE_CHAT_TEMPLATES)
    for name in names:
        if name in beside or (name.endswith(".jinja") and PurePosixPath(name).parent == templates):
            hub.hf_hub_download(repository, name, revision=revision)
    return Path(hub.hf_hub_download(repository, chosen, revision=revision))


def _gguf_records(address: HubAddress) -> Path:
    """Return the folder that says, for use offline, where each fetched GGUF's metadata is kept."""
    key = f"{address.repository}@{address.revision or 'main'}"
    return downloads.cache_folder() / "hub-1" / hashlib.sha256(key.encode()).hexdigest()[:16]


def _listing(address: HubAddress) -> tuple[HubAddress, list[str], dict[str, Path]]:
    """Return the address as the Hub knows it, its files, and their copies if it is out of reach."""
    import huggingface_hub as hub

    try:
        return address, hub.list_repo_files(address.repository, revision=address.revision), {}
    except Exception as error:  # the client's own errors differ from one release to the next
        is_refused = _status(error) in (401, 403, 404)
        if not is_refused and (cached := _cached(address)):
            return address, [*cached], cached
        if address.revision and address.inside and _status(error) in (None, 404):
            # Nothing marks where a branch such as `release/v2` ends and the path begins.
            part, _, rest = address.inside.partition("/")
            return _listing(address._replace(revision=f"{address.revision}/{part}", inside=rest))
        raise


def _cached(address: HubAddress) -> dict[str, Path]:
    """Return the repository's files that the Hub's client or tokspec has already downloaded."""
    import huggingface_hub as hub

    found = {}
    for record in sorted(_gguf_records(address).glob("[!.]*")):
        name, _, place = record.read_text(encoding="utf-8").rpartition("\n")
        found[name] = downloads.cache_folder() / place
    with suppress(OSError):
        root = Path(
            hub.snapshot_download(
                address.repository,
                revision=address.revision,
                local_files_only=True,
                allow_patterns=[],
            )
        )
        found |= {file.relative_to(root).as_posix(): file for file in root.rglob("*")}
    return {name: file for name, file in found.items() if file.is_file()}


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
    return gguf_header.fetch_vocabulary(url, {})
