"""What is particular to findings on a server: its BOS and EOS, and where a fix lies."""

from collections.abc import Iterator
from dataclasses import replace

from tokspec.findings.ids import finding_id
from tokspec.impl.chat.renderer import special_tokens
from tokspec.oracles.engine import ServerInfo
from tokspec.properties import stop_tokens
from tokspec.properties.model_context import ModelContext
from tokspec.reports.records import Cause, Finding, Outcome, Place

_IN_THE_FILE = {
    *("server-has-another-template", "chat-template-not-used", "bos-differs", "eos-differs"),
    *("wrong-split-pattern", "no-split", "split-step-skipped", "wrong-digit-groups"),
    *("merge-missing", "merge-out-of-order", "token-score-lost", "wrong-algorithm"),
    *("user-defined-not-atomic", "control-not-atomic", "added-token-not-matched"),
    *("special-flag-lost", "special-flag-imposed", "user-defined-treated-as-control"),
    *("prefix-space-missing", "prefix-space-added", "charsmap-skipped"),
    *("template-tokens-missing", "wrong-template", "chat-special-tokens-added"),
    *("prompt-bos-or-eos-changed", "special-token-variable-wrong", "template-text-differs"),
}
"""The causes, beside those of the load stage, that a model's file decides."""
_IN_A_FLAG = (
    "variable-filled-in",
    "built-in-format-used",
    "last-assistant-turn-left-open",
    "last-message-continued-after-other-text",
    "empty-last-message-leaves-no-turn",
)
_ANYWHERE = "chat-count-off-by-a-constant"
"""A count cannot tell where the fix lies."""


def of_server(
    context: ModelContext, engine: str, server: ServerInfo, findings: list[Finding]
) -> list[Finding]:
    """Add the findings on what the server says of itself, and say where each fault is fixed."""
    findings = [*findings, *_on_tokens(context, engine, server)]
    return [replace(one, fix_in=_place(one)) for one in findings]


def _place(finding: Finding) -> Place | None:
    cause = finding.cause
    if finding.severity != "fault" or not cause or not cause.is_identified:
        return None
    if cause.id == _ANYWHERE:
        return None
    if cause.stage == "load" or cause.id in _IN_THE_FILE:
        return "model file"
    return "server flag" if cause.id in _IN_A_FLAG else "server code"


def _on_tokens(context: ModelContext, engine: str, server: ServerInfo) -> Iterator[Finding]:
    definition, named = context.definition, special_tokens(context.definition)
    stops = (*stop_tokens.declared(definition), *stop_tokens.turn_ends(context))
    is_written = definition.template.prefix or "bos_token" in (server.chat_template or "")
    also_right = {"eos": [definition.tokens[id] for id in stops], "bos": []}
    for role, clause in (("bos", "CHAT-2"), ("eos", "CHAT-12")):
        wanted, given = named.get(f"{role}_token"), server.tokens.get(f"{role}_token")
        if not wanted or given is None or given in (wanted, *also_right[role]):
            continue
        id, is_used = f"{role}-differs", role == "eos" or is_written
        fix = f"Set tokenizer.ggml.{role}_token_id; `tokspec repair` does."
        yield Finding(
            id=finding_id(context, engine, id, of_chat=True),
            severity="fault" if is_used else "note",
            property="agreement",
            engine=engine,
            clause=clause,
            text=None,
            cause=Cause(
                id=id,
                stage="chat",
                title=f"{role.upper()} is another token",
                fix=fix,
                instances=(given,),
            ),
            model=definition.source.name,
            summary=f"{engine} names another {role}_token than the model does.",
            stage="chat",
            expected=Outcome("reference", text=wanted),
            actual=Outcome(engine, text=given),
            excuse="" if is_used else "No prompt of this model has BOS.",
        )
