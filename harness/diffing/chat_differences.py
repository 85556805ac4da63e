"""Compare two models' chat templates by what they render, and their BOS, EOS and stop tokens."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

from tokspec.diffing.stated import stated_finding
from tokspec.findings import outcomes
from tokspec.impl.chat.record import Chat
from tokspec.impl.chat.renderer import special_tokens
from tokspec.impl.definition import Definition
from tokspec.impl.errors import ChatTemplateError, brief
from tokspec.impl.formats.gguf.keys import ROLE_KEYS, full_key
from tokspec.oracles.engine import Answer, Failure, answer
from tokspec.oracles.operations import RENDER
from tokspec.properties import stop_tokens
from tokspec.properties.chat_engine import clock_formats
from tokspec.properties.diagnosis.shrinking import shrink_input
from tokspec.properties.inputs import sweeps
from tokspec.properties.inputs.chats.template_facts import facts_of
from tokspec.properties.model_context import ModelContext
from tokspec.reports.records import Finding

_REPAIR = "`tokspec repair` does that"


@dataclass
class ChatComparison:
    """What the two models' files say about chats, and how far that was compared."""

    findings: list[Finding] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    searched: int = 0
    """On how many chats two templates that differ in form were rendered."""


def compare(source: Definition, target: Definition, *, strict: bool) -> ChatComparison:
    comparer = _Comparer(ModelContext(source), target, strict)
    comparer.templates()
    comparer.tokens()
    return comparer.result


@dataclass
class _Comparer:
    context: ModelContext
    target: Definition
    strict: bool
    result: ChatComparison = field(default_factory=ChatComparison)

    @property
    def source(self) -> Definition:
        return self.context.definition

    @property
    def _is_gguf(self) -> bool:
        return self.target.source.format == "GGUF"

    def _report(self, kind: str, detail: str, fix: str, excuse: str = "") -> Finding:
        names = (self.source.source.name, self.target.source.name)
        finding = stated_finding(kind, names, detail, fix, excuse, strict=self.strict)
        self.result.findings.append(finding)
        return finding

    def templates(self) -> None:
        ours, theirs = self.source.source, self.target.source
        fix = "Use the source's chat template"
        fix += "; `tokspec repair --chat-template source` does that." if self._is_gguf else "."
        if not ours.chat_templates or not (theirs.chat_templates or self._is_gguf):
            if holder := next((one for one in (ours, theirs) if one.chat_templates), None):
                self.result.not_checked.append(f"Chats: only {holder.name} has a chat template.")
        elif not theirs.chat_templates:
            detail = f"{ours.name} has one. Without it, a server uses a built-in format."
            self._report("chat-template-missing", detail, fix)
        elif ours.chat_templates == theirs.chat_templates:
            self.result.facts["chat template"] = "the same text"
        elif problem := facts_of(self.context).problem:
            self.result.not_checked.append(
                f"Chats: the templates differ, but in {ours.name} {problem}."
            )
        else:
            self._search(fix)

    def _search(self, fix: str) -> None:
        # With the source's tokens, so that a wrong BOS or EOS is not reported a second time here.
        source = self.source.source.with_chat_templates(self.target.source.chat_templates)
        tokens = special_tokens(self.target) | special_tokens(self.source)
        right, other = (
            ModelContext(replace(self.source, source=replace(one, named_tokens=tokens)))
            for one in (self.source.source, source)
        )
        if not facts_of(other).problem and _trees(right) == _trees(other):
            self.result.facts["chat template"] = "another spelling of the same program"
            return

        def differs(chat: Chat) -> bool:
            prompt = right.prompt(chat)
            return prompt is not None and _rendered(other, chat) != prompt

        seen: set[Chat] = set()
        for chat in chain(_chats(right), _chats(other)):
            if chat not in seen and right.prompt(chat) is not None and not seen.add(chat):  # type: ignore[func-returns-value]
                if differs(chat):
                    if not facts_of(other).problem:  # or each try may run to the sandbox's limit
                        chat = shrink_input(RENDER, chat, lambda chats: [*map(differs, chats)])
                    self._report_chat(right, other, chat, fix)
                    break
        else:
            alike = f"differs in form, and renders {len(seen):,} chats alike; that is no proof"
            self.result.facts["chat template"] = alike
        self.result.searched = len(seen)

    def _report_chat(self, right: ModelContext, other: ModelContext, chat: Chat, fix: str) -> None:
        expected, actual = _rendered(right, chat), _rendered(other, chat)
        names = self.source.source.name, self.target.source.name
        dated = " Both are rendered at one fixed time." * bool(clock_formats(right))
        what = "gives no prompt" if isinstance(actual, Failure) else "renders another prompt"
        self.result.findings[-1:] = [
            replace(
                self._report(
                    "chat-template-differs", f"{names[1]} {what} for this chat.{dated}", fix
                ),
                text=expected,
                call=outcomes.to_call(RENDER, chat),
                expected=outcomes.outcome(right, names[0], RENDER, expected, actual),
                actual=outcomes.outcome(right, names[1], RENDER, actual, expected),
            )
        ]

    def _token(self, id: int) -> str:
        return f"{brief(self.source.tokens.get(id, self.target.tokens.get(id, '')))} (id {id})"

    def _is_stated(self, role: str) -> bool:
        """A SentencePiece or Tekken file has its base model's roles, which tuning may change."""
        source = self.source.source
        by_base = source.format in ("SentencePiece", "tekken.json") and role == "eos"
        return f"{role}_token" in source.named_tokens or not by_base

    def tokens(self) -> None:
        compared = [role for role in ("bos", "eos") if self._role(role)]
        if stop_tokens.declared(self.source) and stop_tokens.declared(self.target):
            self._stops()
            compared.append("stop tokens")
        if compared:
            self.result.facts["also compared"] = (
                ", ".join(compared).replace("bos", "BOS").replace("eos", "EOS")
            )
        elif stop_tokens.declared(self.source) or stop_tokens.declared(self.target):
            self.result.not_checked.append("BOS, EOS and stop tokens: only one side names them.")

    def _role(self, role: str) -> bool:
        """Say whether both name the role, and report it if they differ."""
        ours, theirs = (one.role_id(role) for one in (self.source, self.target))
        is_assumed = role in self.target.source.assumed_roles
        if ours is None or theirs is None or role in self.source.source.assumed_roles:
            return False
        if ours == theirs or (role == "bos" and is_assumed and not self._writes("bos_token")):
            return True
        if role == "bos" and self.source.template.prefix != self.target.template.prefix:
            return True  # the ids that add_special gives differ, which is reported already
        key = full_key(ROLE_KEYS[role]) if self._is_gguf else f"{role}_token"
        value = ours if self._is_gguf else brief(self.source.tokens[ours])
        self._report(
            f"{role}-differs",
            f"It is {self._token(ours)} in {self.source.source.name}, and {self._token(theirs)} in "
            f"{self.target.source.name}" + ", by default" * is_assumed + ".",
            f"Set {key} to {value}" + f"; {_REPAIR}" * self._is_gguf + ".",
            self._excuse_for_eos(theirs) if role == "eos" else "",
        )
        return True

    def _writes(self, variable: str) -> bool:
        return any(variable in one for one in self.target.source.chat_templates.values())

    def _excuse_for_eos(self, theirs: int) -> str:
        if not self._is_stated("eos"):
            return (
                "the source is its base model's file, and a tuned model may end with another token"
            )
        ends = {*stop_tokens.turn_ends(self.context)}
        still_stops = not ends.isdisjoint(stop_tokens.declared(self.target))
        is_right = theirs in ends or theirs in stop_tokens.declared(self.source)
        if still_stops and is_right and not self._writes("eos_token"):
            return "the token that ends a turn is still a declared stop token"
        return ""

    def _stops(self) -> None:
        ours, theirs = (stop_tokens.declared(one) for one in (self.source, self.target))
        own_eos, their_eos = (one.role_id("eos") for one in (self.source, self.target))
        by_name = stop_tokens.known_by_name(self.target)
        missing = [id for id in ours if id not in theirs and id != own_eos]
        if needed := [id for id in missing if id not in by_name] or missing:
            excuse = ""
            if needed[0] in by_name:
                excuse = "llama.cpp knows it by its text, and stops there all the same"
            elif not self._is_gguf and self.target.source.stop_ids is None:
                excuse = "that side has no generation_config.json"
            elif self._is_gguf and len({*ours} - by_name) > len(stop_tokens.STOP_ROLES):
                excuse = "a limit of the format: a GGUF names at most three stop tokens"
            where = "as eot or eom" if self._is_gguf else "in generation_config.json"
            self._report(
                "stop-token-missing",
                f"{self.source.source.name} also stops at {', '.join(map(self._token, needed))}.",
                f"Name it {where}" + f"; {_REPAIR}" * self._is_gguf + ".",
                excuse,
            )
        known = {*ours, their_eos, *stop_tokens.known_by_name(self.source)}
        extra = [id for id in theirs if id not in known]
        if extra := [id for id in extra if id not in stop_tokens.turn_ends(self.context)]:
            harmless = {*extra} <= by_name or (
                {*extra} <= self.source.special_ids and self.source.source.stop_ids is None
            )
            self._report(
                "stop-token-extra",
                f"{self.target.source.name} also stops at {', '.join(map(self._token, extra))}.",
                "Take it out of the stop tokens" + f"; {_REPAIR}" * self._is_gguf + ".",
                "it is a control token that may well end an answer" * harmless,
            )


def _trees(context: ModelContext) -> dict[str, object]:
    """Two templates with equal syntax trees are one program, whatever their layout and comments."""
    facts = facts_of(context)
    return dict(zip(facts.sources, map(repr, facts.trees), strict=True))


def _rendered(context: ModelContext, chat: Chat) -> Answer:
    try:
        return answer(context.reference, RENDER, chat)
    except ChatTemplateError as error:
        return Failure("error", str(error))


def _chats(context: ModelContext) -> Iterator[Chat]:
    for unit in sweeps.plan(context, "standard", 0, ("random chats",), can=["render"]):
        for batch in unit.batches(context):
            yield from batch.inputs
