"""HTTP requests, and the folder in which what they bring is kept."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

import platformdirs

from tokspec.impl.errors import LoadError
from tokspec.impl.formats.atomic_write import replacing

if TYPE_CHECKING:
    import requests

TIMEOUT_SECONDS = 30
_ADVICE = {
    401: "it is gated or private, so log in or ask for access",
    403: "it is gated or private, so log in or ask for access",
    404: "check the address",
    416: "the file is empty or truncated",
}


def cache_folder() -> Path:
    return Path(os.environ.get("TOKSPEC_CACHE") or platformdirs.user_cache_dir("tokspec")).resolve()


def store(path: Path, data: bytes) -> Path:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(data)
    except OSError as error:
        raise LoadError(
            f"cannot write to {path.parent}: {error.strerror}; set TOKSPEC_CACHE to another folder"
        ) from None
    return path


def public(url: str) -> str:
    """Return `url` without the password or the signed query that it may carry."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def file_name(url: str) -> str:
    """Return the last part of the address, made safe as the name of a file. It may be empty."""
    return re.sub(r"[^\w.-]|^\.", "_", unquote(urlsplit(url).path).rpartition("/")[2])[-100:]


@contextmanager
def get(url: str, headers: Mapping[str, str]) -> Iterator[requests.Response]:
    """Start a download. What goes wrong, now or while it is read, becomes a `LoadError`."""
    import requests

    from tokspec.impl.sources.retrying import BoundedRetry, PauseTooLong

    retry = BoundedRetry(
        total=5,
        connect=2,
        backoff_factor=0.3,
        status_forcelist=(429, 500, 502, 503, 504),
        raise_on_status=False,
    )
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
    try:
        with (
            session,
            session.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response,
        ):
            if not response.ok:
                advice = _ADVICE.get(response.status_code, "try again later")
                raise LoadError(f"{public(url)} answered HTTP {response.status_code}; {advice}")
            yield response
    except PauseTooLong as error:
        raise LoadError(f"{public(url)} {error}; try again later") from None
    except requests.RequestException as error:
        raise LoadError(
            f"cannot download {public(url)} ({type(error).__name__}); check the network, or give "
            "the path of a local copy"
        ) from None
