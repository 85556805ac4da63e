"""The experiments on a wrong answer to a chat: they probe with chats, and may read its prompt."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import product

from tokspec.impl.chat.record import Chat, Json, changed, walk
from tokspec.impl.chat.renderer import special_tokens
from tokspec.impl.definition import Definition
from tokspec.oracles.engine import Answer, Failure, answer
from tokspec.oracles.operations import RENDER, Input
from tokspec.oracles.variation import apply_variations
from tokspec.properties.cases import Case, Question, explains, predict
from tokspec.properties.diagnosis.candidate import Candidate
from tokspec.properties.diagnosis.experiments import Experiments
from tokspec.properties.faults import CATALOGUE, Fault
from tokspec.properties.faults.registry import Params
from tokspec.properties.inputs import sweeps
from tokspec.properties.inputs.chats.template_facts import facts_of
from tokspec.properties.inputs.sweeps.base import distinct, spread
from tokspec.properties.model_context import ModelContext

_LARGEST_PROBE = 1000
_NOT_PROBES = ("random chats", "long chats", "conversations")
_WRITES_THE_REQUEST = (
    "{{ messages | tojson }};{{ tools | tojson }};{{ add_generation_prompt | tojson }};"
)
_WRITES_A_VARIABLE = "{{ NAME }}{% if NAME is defined %}.{% endif %};"
_STAND_INS: dict[type, list[Json]] = {str: ["b", "Two words"], int: [2], float: [2.5]}


@lru_cache(maxsize=4)
def chat_probes(context: ModelContext) -> list[Chat]:
    units = sweeps.plan(context, "quick", 0, _NOT_PROBES, can=["render"])
    chats = (chat for unit in units for batch in unit.batches(context) for chat in batch.inputs)
    return distinct(chat for chat in chats if len(chat) <= _LARGEST_PROBE)


class ChatExperiments(Experiments):
    """A fault of the tokenizer is a candidate too, for an engine that cannot be asked a text."""

    short = _LARGEST_PROBE

    @cached_property
    def chat(self) -> dict[str, Json]:  # type: ignore[override]
        found: dict[str, Json] = self.case.input.data
        return found

    @cached_property
    def actual_prompt(self) -> str:  # type: ignore[override]
        return self._as_text(self.actual)

    @cached_property
    def expected_prompt(self) -> str:  # type: ignore[override]
        return self._as_text(self.expected)

    def prompt_with(self, fault: str, *params: object) -> str:
        found = self._predictor(CATALOGUE[fault], params) or self.base
        return self._as_text(predict(found, self.mode, self.case.input))

    def _as_text(self, answer: Answer) -> str:
        if isinstance(answer, Failure | int):
            return ""
        return str(answer) if self.mode == RENDER else self.context.text_of_ids(answer)

    def _general_probes(self) -> Sequence[Input]:
        return chat_probes(self.context)

    def _similar_inputs(self) -> list[Input]:
        """Return the chat with one value changed, or with one more turn."""
        data = self.chat
        leaves = [
            (path, one) for path, one in walk(data) if path[-1:] not in (("role",), ("type",))
        ]
        drafts = [
            changed(data, path, lambda _, new=new: new)  # type: ignore[misc]
            for path, one in leaves[:40]
            for new in _STAND_INS.get(type(one), ())
        ]
        turns = [{"role": role, "content": "b"} for role in ("user", "assistant")]
        for before, opens in product(([], turns), (True, False)):
            drafts.append(
                data | {"messages": before + data["messages"], "add_generation_prompt": opens}
            )
        return [*facts_of(self.context).accepted(drafts)]

    def _instances(self, fault: Fault) -> Iterable[Params]:
        if fault.stage == "chat":
            return super()._instances(fault)
        if self.mode == RENDER or "encode" in self.engine.info.can or fault.narrow or fault.decodes:
            return ()
        self.text = self.context.prompt(self.case.input) or ""
        with suppress(LookupError, ValueError):  # its guess may need answers to texts
            return [*super()._instances(fault)]
        return ()

    def _survives_ties(self, leader: Candidate, candidates: list[Candidate]) -> bool:
        """One template hides much that another would show, so ties are tried on a second one."""
        tied = [
            other
            for other in candidates
            if other.explained == leader.explained
            and other.fault is not leader.fault
            and not other.fault.narrow
            and not self._is_refuted(other)
            and self._accounts_for_error(other)
        ]
        # If none fits, the engine ignores the template that it is told, or has another fault too.
        if tied and (fitting := [*filter(self._fits_other_template, [leader, *tied])]):
            if fitting[0] is not leader:
                return False
            tied = fitting[1:]
        self.rivals = [*{other.fault.id: other.fault for other in tied}.values()]
        return True

    @cached_property
    def _on_other_template(self) -> tuple[Definition, Answer]:
        """The model with a template that writes out all it is given, and the engine's answer."""
        facts = facts_of(self.context)
        tokens = [name for name in special_tokens(self.definition) if name in facts.names]
        written = [_WRITES_A_VARIABLE.replace("NAME", name) for name in (*facts.variables, *tokens)]
        template = _WRITES_THE_REQUEST + "".join(written)
        source = self.context.definition.source.with_chat_templates({"default": template})
        other, ask = replace(self.context.definition, source=source), self.engine.info.ask_copy
        return other, ask(other, self.mode, self.case.input) if ask else Failure("unsupported")

    def _fits_other_template(self, candidate: Candidate) -> bool:
        other, given = self._on_other_template
        if isinstance(given, Failure):
            return False
        causes = [*self.known, candidate.fault.variation(candidate.params)]
        return explains(apply_variations(other, causes), Case(self.mode, self.case.input, given))

    def _is_proven(self, candidate: Candidate, near: list[Question]) -> bool:
        return self._accounts_for_error(candidate) and (
            self._is_in_every_chat(candidate, near) or super()._is_proven(candidate, near)
        )

    def _is_in_every_chat(self, candidate: Candidate, near: list[Question]) -> bool:
        """Such a fault leaves hardly a chat on which a second one could show by itself."""
        is_usual = candidate.explained * 2 > len(self._mismatches) and not candidate.fault.narrow
        if not is_usual or self._misses(candidate, near):
            return False
        # A default that is filled in spares only the few chats that set the variable.
        plain = (Case(self.mode, c, None) for c in self._plain_probes)
        return not self._agreements or all(self._predicts_difference(candidate, c) for c in plain)

    @cached_property
    def _plain_probes(self) -> Sequence[Chat]:
        chats = (chat for chat in chat_probes(self.context) if not chat.data["variables"])
        accepted = [chat for chat in spread([*chats], 100) if self.context.prompt(chat) is not None]
        return accepted or [self.case.input]

    def _accounts_for_error(self, candidate: Candidate) -> bool:
        """Many faults would make a template fail on one chat, so an error needs more evidence."""
        if not isinstance(self.actual, Failure) or candidate.fault.reads_errors:
            return True
        predicted = answer(candidate.predictor, self.mode, self.case.input).message
        if predicted.partition(": ")[2][:40] in " ".join(self.actual.message.split()):
            return bool(predicted.partition(": ")[2])
        prompts = (one for one in self._mismatches if not one.failure)
        return any(explains(candidate.predictor, one) for one in prompts)

    def ask(self, inputs: Sequence[Input]) -> dict[Input, Answer]:
        return {}

    def test(self, fault: str, params: Params, inputs: Sequence[Input]) -> list[bool | None]:
        if all(isinstance(one, Chat) and self.context.prompt(one) is not None for one in inputs):
            return super().test(fault, params, inputs)
        return [None] * len(inputs)
