"""Parse an ENGINE argument into a value that says what it runs and reads."""

import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import pairwise
from urllib.parse import urlsplit

from tokspec.impl.errors import UsageError, brief
from tokspec.oracles import entry_points

PLUGIN_GROUP = "tokspec.engines"
KEY_VARIABLE = "TOKSPEC_API_KEY"
SERVER_KINDS = ("llama-server", "vllm", "ollama", "openai")
_SERVER = re.compile(f"(?:({'|'.join(SERVER_KINDS)}):)?((?i:https?)://.*)", re.DOTALL)
LIBRARY_MODULES = {
    "hf": "tokenizers",
    "tiktoken": "tiktoken",
    "sentencepiece": "sentencepiece",
    "llama.cpp": "llama_cpp",
    "transformers-chat": "transformers",
    "transformers": "transformers",
}
_SHELL_WORDS = {"|", "||", "&&", ";", ">", ">>", "<", "2>", "2>&1", "2>/dev/null"}
Rebase = Callable[[str], str]


@dataclass(frozen=True)
class EngineSpec:
    """A parsed ENGINE argument. Each subclass is one kind of engine."""

    text: str

    def __str__(self) -> str:
        return self.text

    @property
    def has_url(self) -> bool:
        return "://" in self.text

    def paths(self) -> list[str]:
        """Return the words in it that may name a file that it runs."""
        return []

    def modules(self) -> list[str]:
        """Return the Python modules that it runs."""
        return []

    def rebased(self, path: Rebase) -> str:
        """Return its text, with `path` applied to each word that may name a file."""
        return self.text

    def serving(self, model: str) -> "EngineSpec":
        """Return it with the name of the served model, if it is a server that names none."""
        return self


@dataclass(frozen=True)
class LibrarySpec(EngineSpec):
    """`hf` or `hf@PYTHON`: a library that tokspec has an adapter for."""

    library: str
    python: str = ""

    def paths(self) -> list[str]:
        return [self.python]

    def rebased(self, path: Rebase) -> str:
        return self.library + f"@{path(self.python)}" * bool(self.python)


@dataclass(frozen=True)
class PythonSpec(EngineSpec):
    """`py:module:factory`, with an optional `@PYTHON`."""

    module: str
    factory: str
    python: str = ""

    def paths(self) -> list[str]:
        return [self.python, self.module]

    def modules(self) -> list[str]:
        return [self.module]

    def rebased(self, path: Rebase) -> str:
        file = self.module.removesuffix(".py") + ".py"
        module = self.module if path(file) == file else path(file)
        return f"py:{module}:{self.factory}" + f"@{path(self.python)}" * bool(self.python)


@dataclass(frozen=True)
class CommandSpec(EngineSpec):
    """`cmd:COMMAND LINE`: a program that speaks the protocol."""

    words: tuple[str, ...]

    def paths(self) -> list[str]:
        return [*self.words]

    def modules(self) -> list[str]:
        return [name for flag, name in pairwise(self.words) if flag == "-m"]

    def rebased(self, path: Rebase) -> str:
        return "cmd:" + shlex.join(map(path, self.words))


@dataclass(frozen=True)
class OtherModelSpec(EngineSpec):
    """`model:MODEL`: the reference on another file."""

    model: str


@dataclass(frozen=True)
class PluginSpec(EngineSpec):
    """`SCHEME:TARGET`, where another package has registered the scheme."""

    scheme: str
    target: str


@dataclass(frozen=True)
class ServerSpec(EngineSpec):
    """`URL`, with an optional `KIND:` before it and `#MODEL` after. Its text holds no secret."""

    kind: str
    url: str
    model: str
    given_url: str = field(repr=False)
    """With any login and query."""

    @classmethod
    def of(cls, kind: str, given_url: str, model: str = "") -> "ServerSpec":
        given_url, _, named = given_url.strip().partition("#")
        try:
            parts = urlsplit(given_url)
            # A password with a slash or a question mark in it would pass for a host and a path.
            is_valid = parts.hostname and parts.port != 0 and "@" not in parts.path + parts.query
        except ValueError:
            is_valid = False
        if not is_valid:
            raise UsageError(
                "a server's URL is malformed; write it as http://HOST:PORT, and percent-encode "
                "a login or a query"
            )
        url, model = (
            f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}",
            named or model,
        )
        text = f"{kind}:" * bool(kind) + url + f"#{model}" * bool(model)
        return cls(text, kind=kind, url=url, model=model, given_url=given_url)

    def serving(self, model: str) -> "EngineSpec":
        return self.of(self.kind, self.given_url, self.model or model)


def parse_engine(text: str) -> EngineSpec:
    """Raise `UsageError`, with the likely mistake, if the text is no ENGINE."""
    scheme, colon, rest = text.partition(":")
    if colon and scheme not in entry_points.names(PLUGIN_GROUP):
        if server := _SERVER.fullmatch(text):
            return ServerSpec.of(server[1] or "", server[2])
    if colon and scheme == "cmd":
        return CommandSpec(text, _words(text, rest))
    if colon and scheme == "model":
        return OtherModelSpec(text, rest)
    if colon and scheme == "py":
        target, python = _split_interpreter(rest)
        module, _, factory = target.rpartition(":")
        if not module or not all(part.isidentifier() for part in factory.split(".")):
            raise UsageError(
                f"{brief(text)} names no factory; write py:module:factory, as in py:my_port:load"
            )
        return PythonSpec(text, module=module, factory=factory, python=python)
    if colon and scheme in entry_points.names(PLUGIN_GROUP):
        return PluginSpec(text, scheme, rest)
    name, python = _split_interpreter(text)
    if name not in LIBRARY_MODULES:
        raise UsageError(_unknown(text, name))
    return LibrarySpec(text, name, python)


def parse_if_valid(text: str) -> EngineSpec:
    """As `parse_engine`, but leave the complaint about a wrong one to whoever starts it."""
    try:
        return parse_engine(text)
    except UsageError:
        return EngineSpec(text)


def refuse_servers(*specs: EngineSpec) -> None:
    """Only `check` and `replay` keep to a budget, which someone's server needs."""
    for spec in specs:
        if isinstance(spec, ServerSpec):
            raise UsageError(f"{spec} is a server; use it with `tokspec check --subject`")


def _split_interpreter(text: str) -> tuple[str, str]:
    target, at, python = text.partition("@")
    if at and not python:
        raise UsageError("nothing follows the @; name an interpreter, as in hf@.venv/bin/python")
    return target, python


def _words(text: str, line: str) -> tuple[str, ...]:
    try:
        words = shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line)
    except ValueError as error:
        raise UsageError(f"{brief(text)} cannot be split into words: {error}") from None
    if not words:
        raise UsageError("cmd: needs a command line, as in 'cmd:node adapter.mjs'")
    if operators := _SHELL_WORDS.intersection(line.split()).intersection(words):
        raise UsageError(
            f"{brief(text)} holds {min(operators)!r}, but commands do not go through a shell; "
            "put it in a script and name that"
        )
    return tuple(words)


def _unknown(text: str, name: str) -> str:
    aliases = {word: known for known, module in LIBRARY_MODULES.items() for word in (module, known)}
    close = get_close_matches(name.lower(), aliases, n=1)
    hint = aliases[close[0]] if close else f"cmd:{text}" if " " in text or "/" in text else ""
    if "://" in text or re.search(r"^[\w.-]+:\d+(/|$)|:.*@.+:\d", text):  # it may hold a secret
        kinds = ", ".join(f"{kind}:" for kind in SERVER_KINDS)
        return f"a server's URL starts with http:// or https://, after any one of {kinds}"
    plugins = "".join(f", {scheme}:TARGET" for scheme in entry_points.names(PLUGIN_GROUP))
    return (
        f"{brief(text)} is not an engine{f' (did you mean {brief(hint)}?)' if hint else ''}; give "
        f"one of {', '.join(LIBRARY_MODULES)} (with @PYTHON if you like){plugins}, "
        "a server's URL, py:module:factory or 'cmd:COMMAND LINE'"
    )
