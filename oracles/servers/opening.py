"""Find out which kind of server is at a URL, and keep from it what could do it harm."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from tokspec.impl.chat.record import Chat
from tokspec.impl.definition import Definition
from tokspec.impl.errors import ChatTemplateError
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.deviations.failures import lacks_byte_token
from tokspec.oracles.engine import EngineError, answer
from tokspec.oracles.engine_spec import ServerSpec
from tokspec.oracles.exclusions import llama_exclusion
from tokspec.oracles.operations import COUNT, COUNT_CHAT, RENDER, Input, Mode
from tokspec.oracles.servers.base import Address, Server
from tokspec.oracles.servers.chat_requests import PLAIN_CHATS
from tokspec.oracles.servers.client import Client, ServerLost
from tokspec.oracles.servers.llama_server import LlamaServer
from tokspec.oracles.servers.ollama import Ollama
from tokspec.oracles.servers.openai import OpenAiEndpoint
from tokspec.oracles.servers.vllm import Vllm
from tokspec.oracles.transport.protocol import start_fields
from tokspec.oracles.transport.protocol_engine import ProtocolEngine

LONGEST_RUN = 1000
LARGEST_INPUT = 20_000
_LONG_RUN = re.compile(rf"(?<!\S)\S{{{LONGEST_RUN}}}|(?<!\s)\s{{{LONGEST_RUN}}}")
_RISKY = "they could end a server, as very long runs do; --risky-inputs sends them"


def open_server(
    spec: ServerSpec, definition: Definition, timeout_seconds: float, *, risky_inputs: bool = False
) -> ProtocolEngine:
    """Raises `EngineError` if nothing at the URL answers as one of the kinds."""
    try:
        client = Client(spec)
        client.seconds = timeout_seconds
        server = _recognised(spec, client)
    except (ServerLost, EngineError) as error:
        raise EngineError(f"{spec} {error}") from None
    runs_gguf, reference = not isinstance(server, Vllm), Tokenizer(definition)
    if definition.source.chat_templates and server.generates:
        with suppress(ChatTemplateError, StopIteration):
            answers = ((one, answer(reference, RENDER, Chat.of(one))) for one in PLAIN_CHATS)
            server.plain_chat = next(chat for chat, prompt in answers if isinstance(prompt, str))
    exclusions = (
        server.why_excluded,
        None if risky_inputs else partial(_why_risky, reference),
        partial(_why_too_long, server, reference),
        llama_exclusion(definition) if runs_gguf else None,
    )

    def exclusion(mode: Mode, input: Input) -> str | None:
        return next(filter(None, (one(mode, input) for one in exclusions if one)), None)

    start = start_fields(definition)
    engine = ProtocolEngine(
        spec.text, lambda: server, start, timeout_seconds, exclusions={"": exclusion}
    )
    engine.info = replace(engine.info, server=server.info, always=tuple(server.always.items()))
    return engine


def _recognised(spec: ServerSpec, client: Client) -> Server:
    address = Address.of(spec)

    def is_kind(kind: type[Server], reply: Mapping[str, Any], key: str) -> bool:
        return spec.kind == kind.kind or key in reply

    if spec.kind in ("", LlamaServer.kind):
        if is_kind(LlamaServer, props := client.probe(f"{address.root}/props"), "build_info"):
            return LlamaServer(spec, client, props)
    if spec.kind in ("", Ollama.kind):
        if is_kind(Ollama, version := client.probe(f"{address.root}/api/version"), "version"):
            return Ollama(spec, client, version)
    listing = client.probe(f"{address.api}/models")
    # A gateway may pass the list on, and not the other routes.
    is_vllm = "'owned_by': 'vllm'" in repr(listing) and not spec.kind
    if spec.kind == Vllm.kind or (is_vllm and client.probe(f"{address.root}/version")):
        return Vllm(spec, client, listing)
    return OpenAiEndpoint(spec, client, listing)


def _why_risky(reference: Tokenizer, mode: Mode, input: Input) -> str | None:
    if len(input) > LARGEST_INPUT:
        return _RISKY
    if mode.takes_ids:
        return None
    text = mode.operation.text_of(reference, input) or ""
    as_text = mode if mode.takes_text else COUNT
    is_risky = _LONG_RUN.search(text) or lacks_byte_token(reference.definition, as_text, text)
    return _RISKY if is_risky else None


def _why_too_long(server: Server, reference: Tokenizer, mode: Mode, input: Input) -> str | None:
    """Ollama cuts a prompt to fit, in silence. Half is left for a template that writes more."""
    if most := server.info.context_length:
        count = answer(reference, COUNT_CHAT if mode.takes_chat else COUNT, input)
        if isinstance(count, int) and 2 * count > most:
            return f"its context of {most:,} tokens may be too short"
    return None
