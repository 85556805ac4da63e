"""Serve a Python tokenizer over the subject protocol: `python serve.py MODULE FACTORY`.

MODULE is an importable name or the path of a file. The adapters beside this file and users'
`py:` subjects are served alike. It needs only the standard library of Python 3.9.
"""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import gc
import importlib
import importlib.machinery
import importlib.util
import inspect
import json
import os
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

OPTIONS = {"parse_special": True, "add_special": False, "skip_special": False}
CAPABILITY = {
    "parse_special": "plain",
    "add_special": "add_special",
    "skip_special": "skip_special",
}
REPLY_KEYS = {"encode": "ids", "decode": "texts", "stream": "chunks", "count": "counts"}
CHAT_METHODS = {"render": "render_chat", "chat": "encode_chat", "count_chat": "count_chat"}
CHAT_REPLY_KEYS = {"render": "texts", "chat": "ids", "count_chat": "counts"}
ON_TEXTS = ("encode", "count", "offsets")
FIELDS = {"offsets": ("ids", "offsets"), "prepare": ("ids", "type_ids", "attention_mask")}
PREPARE_OPTIONS = ("max_length", "truncation", "truncation_side", "pad_to", "padding_side")
START_FIELDS = ("chat_template", "chat_templates", "roles")


class Subject:
    """Offers what the object has, and the options that its signatures name."""

    def __init__(self, tokenizer: Any, label: str) -> None:
        found = {op: getattr(tokenizer, op, None) for op in REPLY_KEYS}
        on_chats = {op: getattr(tokenizer, name, None) for op, name in CHAT_METHODS.items()}
        self.on_chats: dict[str, Any] = {
            op: method for op, method in on_chats.items() if "messages" in parameters(method)
        }
        # Beside `encode`, a method called `count` may mean anything.
        count = found.pop("count")
        if not callable(found["encode"]):
            found = {"encode": tokenizer} if callable(tokenizer) else {"count": count}
        found.update(encoding_methods(tokenizer))
        is_data = isinstance(tokenizer, (str, bytes, list, tuple))
        if is_data or not (any(map(callable, found.values())) or self.on_chats):
            raise TypeError(
                f"{label} returned {type(tokenizer).__name__}; "
                "return a function from text to ids, or an object with an encode method "
                "or a render_chat method"
            )
        self.methods = {op: method for op, method in found.items() if callable(method)}
        self.options = {
            op: set(OPTIONS) & parameters(method) for op, method in self.methods.items()
        }
        self.options.pop("prepare", None)
        if "offsets" in self.options:
            self.options["offsets"] = {"add_special"}
        taken = {CAPABILITY[name] for names in self.options.values() for name in names}
        name, version = (getattr(tokenizer, field, None) for field in ("name", "version"))
        always = getattr(tokenizer, "always", None)
        always = always if isinstance(always, dict) else {}
        self.greeting: dict[str, Any] = {
            "name": name if isinstance(name, str) else label,
            "version": version if isinstance(version, str) else "",
            "can": sorted({*self.methods, *self.on_chats, *taken}),
            "lacks": [
                [op, CAPABILITY[name]]
                for op, names in self.options.items()
                for name in OPTIONS
                if (name == "skip_special") != (op in ON_TEXTS) and op != "offsets"
                if CAPABILITY[name] in taken and name not in names and name not in always
            ],
            **({"always": always} if always else {}),
        }
        if "offsets" in self.methods:
            self.greeting["offset_unit"] = getattr(tokenizer, "offset_unit", "char")

    def reply(self, request: dict[str, Any]) -> dict[str, Any]:
        op = request["op"]
        if op in CHAT_METHODS:
            method = functools.partial(with_chat, self.on_chats[op])
            return {CHAT_REPLY_KEYS[op]: [*attempts(method, request["chats"], {})]}
        names = PREPARE_OPTIONS if op == "prepare" else self.options[op]
        options = {name: request[name] for name in names if name in request}
        if op in FIELDS:
            method = functools.partial(encoding, self.methods[op], FIELDS[op])
            inputs = request["inputs"] if op == "prepare" else [[t] for t in request["texts"]]
            return {"encodings": [*attempts(method, inputs, options)]}
        inputs = request["texts" if op in ON_TEXTS else "ids"]
        return {REPLY_KEYS[op]: [*attempts(self.methods[op], inputs, options)]}


def encoding_methods(tokenizer: Any) -> Iterator[tuple[str, Any]]:
    """Yield `offsets` and `prepare` if their parameters show that they are the protocol's."""
    for op, names in (("offsets", ("add_special",)), ("prepare", PREPARE_OPTIONS)):
        method = None
        with contextlib.suppress(Exception):  # an unrelated property may raise anything
            method = getattr(tokenizer, op, None)
        named = parameters(method)
        if named.issuperset(names) or (op == "prepare" and "second" in named and is_open(method)):
            yield op, method


def is_open(method: Any) -> bool:
    return any(p.kind == p.VAR_KEYWORD for p in inspect.signature(method).parameters.values())


def encoding(method: Any, fields: tuple[str, ...], texts: list[str], **options: Any) -> Any:
    """Copy the fields of a mapping or an object. One that is missing makes the reply malformed."""
    result = method(*texts, **options)
    if isinstance(result, Mapping):
        return {k: copied(result[k]) for k in (*fields, "error", "unsupported") if k in result}
    return {name: copied(getattr(result, name)) for name in fields if hasattr(result, name)}


def copied(value: Any) -> Any:
    value = unwrapped(value)
    return value[:] if isinstance(value, list) else value


def with_chat(method: Callable[..., Any], chat: dict[str, Any]) -> Any:
    given = {name: chat[name] for name in ("messages", "tools", "add_generation_prompt")}
    return method(**given, **chat["variables"])


def made(factory: Callable[..., Any], request: Any) -> Any:
    """Call a factory with the model's path, and with the fields of the request that it names."""
    named = {name: request[name] for name in parameters(factory) & {*START_FIELDS} & {*request}}
    return factory(request["model"], **{**named, **request.get("settings", {})})


def parameters(method: Any) -> set[str]:
    try:
        return set(inspect.signature(method).parameters)
    except (TypeError, ValueError):  # native code need not have a signature
        return set()


def attempts(method: Callable[..., Any], inputs: list[Any], options: Any) -> Iterator[Any]:
    for input in inputs:
        try:
            result = method(input, **options)
            # A list is copied, since the subject may reuse its buffer for the next input.
            result = result[:] if type(result) in (list, str) else unwrapped(result)
        except (SystemExit, KeyboardInterrupt):
            raise
        except BaseException as error:  # a Rust panic is not an Exception
            result = {"error": described(error)}
        yield result


def unwrapped(result: Any) -> Any:
    result = getattr(result, "ids", result)
    if hasattr(result, "tolist"):
        return result.tolist()
    return list(result) if isinstance(result, (Iterator, range)) else result


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:1000]


def plain(value: Any) -> Any:
    """Stand in for what JSON cannot hold, in a way that is never taken for an answer."""
    return value.tolist() if hasattr(value, "tolist") else {"Python": type(value).__name__}


def add_to_path(folder: str) -> None:
    """Put a folder after the standard library, which a stray signal.py must not replace."""
    standard = [
        at
        for at, entry in enumerate(sys.path)
        if entry.startswith(sysconfig.get_path("stdlib")) and not entry.endswith("-packages")
    ]
    sys.path.insert(max(standard, default=-1) + 1, folder)


def imported(module: str, *, ours: bool) -> Any:
    if not ours:
        sys.path.append(os.getcwd())  # last, so that it replaces no installed package
    if not module.endswith(".py"):
        # The module that the user named comes from the working folder, whatever it is called.
        top = module.partition(".")[0]
        own = importlib.machinery.PathFinder.find_spec(top, [os.getcwd()])
        if own:
            add_to_path(os.getcwd())
        if own and own.loader and top not in sys.modules:
            sys.modules[top] = importlib.util.module_from_spec(own)
            own.loader.exec_module(sys.modules[top])
        return importlib.import_module(module)
    path = Path(module).absolute()
    if not ours:
        add_to_path(str(path.parent))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    loaded = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, loaded)
    spec.loader.exec_module(loaded)
    return loaded


def started(module: str, factory: str, request: dict[str, Any]) -> Subject:
    # Only the adapters that come with tokspec are sent `settings`.
    loaded = imported(module, ours="settings" in request)
    if "settings" in request:
        gc.set_threshold(100_000)  # replies are many lists and hold no cycles
    make = functools.reduce(getattr, factory.split("."), loaded)
    label = f"{Path(module).stem if module.endswith('.py') else module}:{factory}"
    return Subject(made(make, request), label)


def main(module: str, factory: str) -> None:
    # The protocol moves to descriptors of its own, so that even native code may print or read.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    faulthandler.enable()
    with contextlib.suppress(ImportError):
        resource = importlib.import_module("resource")
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    for line in requests:
        request = json.loads(line)
        reply: dict[str, Any]
        if request["op"] == "start":
            try:
                subject = started(module, factory, request)
                reply = subject.greeting
            except BaseException as error:
                traceback.print_exc()
                reply = {"error": described(error) + place(error)}
        else:
            reply = subject.reply(request)
        replies.write(json.dumps(reply, default=plain, separators=(",", ":")).encode() + b"\n")
        replies.flush()


def place(error: BaseException) -> str:
    """Name the last line of the user's own code that the error passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = os.path.dirname(__file__)
    for frame in reversed(frames):
        if not frame.filename.startswith(("<", ours, sys.prefix, sys.base_prefix)):
            return f" ({frame.filename}, line {frame.lineno})"
    return ""


if __name__ == "__main__":
    main(*sys.argv[1:])
