"""One kept-alive HTTP connection to a server. Trouble with the server is never an answer."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import MaxRetryError

from tokspec.impl.errors import brief
from tokspec.impl.sources.retrying import BoundedRetry, PauseTooLong
from tokspec.oracles.budget import BudgetSpent, RunEnded, Usage
from tokspec.oracles.engine import EngineError
from tokspec.oracles.engine_spec import KEY_VARIABLE, ServerSpec

RETRIES = 5
BACKOFF_SECONDS = 0.25
_BUSY = (429, 502, 503, 504)
_LONGEST_SHOWN = 600
_SHORTEST_SECRET = 4


class ServerLost(RunEnded):
    """A server gives no usable reply. The message follows its name in a sentence."""


class Broken(ServerLost):
    """A server has failed on one request, and may still be able to answer others."""

    def __init__(self, message: str, said: str | None = None) -> None:
        super().__init__(message)
        self.said = said
        """The words of its error, if it replied at all."""


class Rejected(Exception):
    """A server refuses a request as a bad one."""


class Client:
    """Sends JSON to the one host that the user named, and to no other."""

    def __init__(self, spec: ServerSpec) -> None:
        self.usage, self.seconds, self._session = Usage(), 10.0, requests.Session()
        given, self._key = urlsplit(spec.given_url), os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise EngineError(f"was not asked: {KEY_VARIABLE} holds a character that no key has")
        login = (unquote(given.username or ""), unquote(given.password or ""))
        self._query = parse_qsl(given.query, keep_blank_values=True)
        self._secrets = [self._key, *login, *(value for _, value in self._query)]
        self._session.auth = login if any(login) else self._with_key
        # A proxy would see the key of a plain request.
        self._session.trust_env = given.scheme == "https"
        retry = BoundedRetry(
            total=RETRIES,
            connect=1,
            read=False,
            other=0,
            allowed_methods=None,
            status_forcelist=_BUSY,
            backoff_factor=BACKOFF_SECONDS,
            raise_on_status=False,
        )
        self._session.mount(f"{given.scheme}://", HTTPAdapter(1, 1, retry))

    @property
    def has_key(self) -> bool:
        return bool(self._key)

    def _with_key(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"
        return request

    def close(self) -> None:
        self._session.close()

    def probe(self, url: str, **query: str) -> Mapping[str, Any]:
        """Return the object at a URL that this kind of server may not have, or an empty one."""
        response = self._response(f"{url}?{urlencode(query)}".removesuffix("?"), None)
        if response.status_code in _BUSY:
            self._parsed(response, _shown(url, None))
        with suppress(ValueError, RecursionError):
            if response.status_code == 200 and isinstance(found := response.json(), dict):
                return found
        return {}

    def post(self, url: str, body: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return the reply, or raise `Rejected` or `ServerLost`."""
        return self._parsed(self._response(url, body), _shown(url, body))

    def _response(self, url: str, body: Mapping[str, Any] | None) -> requests.Response:
        if self.usage.requests + RETRIES >= self.usage.most_requests:
            raise BudgetSpent(f"the limit of {self.usage.most_requests:,} requests")
        self.usage.requests += 1
        try:
            response = self._session.request(
                "GET" if body is None else "POST",
                url,
                params=self._query,
                json=body,
                timeout=self.seconds,
                allow_redirects=False,
            )
        except PauseTooLong as error:
            raise ServerLost(str(error)) from None
        except requests.Timeout:
            raise ServerLost(
                f"gave no reply within {self.seconds:.3g} s to {_shown(url, body)}; if it is only "
                "slow, raise --timeout"
            ) from None
        except requests.RequestException as error:
            cause: BaseException = error
            while inner := cause.__cause__ or cause.__context__:
                cause = inner
            reason = self.hidden(getattr(cause, "strerror", None) or type(cause).__name__)
            if isinstance(error.args[0], MaxRetryError):  # no connection was made
                raise ServerLost(f"cannot be reached ({reason})") from None
            raise Broken(f"cut the connection ({reason}) on {_shown(url, body)}") from None
        self.usage.requests += len(response.raw.retries.history) if response.raw.retries else 0
        return response

    def _parsed(self, response: requests.Response, request: str) -> Mapping[str, Any]:
        status, found = response.status_code, None
        with suppress(ValueError, RecursionError):
            found = json.loads(response.content)
        said = self.hidden(_complaint(found) or response.content.decode(errors="replace"))
        said = " ".join(said.split())[:300]
        if status in (401, 403):
            advice = "check" if self._key else "put the key in"
            raise ServerLost(f"refuses access (HTTP {status}); {advice} {KEY_VARIABLE}")
        if 300 <= status < 400:
            raise ServerLost(f"redirects {request}; name the URL that it redirects to")
        if status in _BUSY:
            raise ServerLost(f"still gave HTTP {status} after {RETRIES} retries of {request}")
        if status == 500:
            raise Broken(f"gave HTTP 500 ({brief(said, 200)}) to {request}", said)
        if status in (400, 413, 422):
            raise Rejected(f"HTTP {status}: {said}")
        if status != 200:
            raise ServerLost(f"gave HTTP {status} ({brief(said, 200)}) to {request}")
        if not isinstance(found, dict) or found.get("error"):
            what = "an error" if isinstance(found, dict) else "what is no JSON object"
            raise ServerLost(f"replied with {what} ({brief(said, 100)}) to {request}")
        return found

    def hidden(self, text: str) -> str:
        """Return a server's words without any secret that it repeats."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "***") if len(secret) >= _SHORTEST_SECRET else text
        return text


def _complaint(reply: object) -> str:
    while isinstance(reply, dict):
        reply = reply.get("error") or reply.get("message") or reply.get("detail")
    return str(reply or "")


def _shown(url: str, body: Mapping[str, Any] | None) -> str:
    if body is None:
        return f"GET {urlsplit(url).path}"
    text = json.dumps(body)
    rest = f"... ({len(text):,} characters)" * (len(text) > _LONGEST_SHOWN)
    return f"POST {urlsplit(url).path} {text[:_LONGEST_SHOWN]}{rest}"
