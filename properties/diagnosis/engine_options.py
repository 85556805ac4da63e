"""The ways in which an engine may differ from the reference that need no experiment to name.

Nothing tells beforehand which of them hold, as for the flags that a server was started with. So
each is an option, which is switched, at most once, when that predicts an answer exactly.
"""

from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

from tokspec.impl.definition import Definition
from tokspec.impl.errors import LoadError
from tokspec.impl.formats.gguf import reader, writer
from tokspec.impl.stages.normalizers import StripMarks
from tokspec.oracles.deviations.predictors import variations
from tokspec.oracles.deviations.table import deviations
from tokspec.oracles.engine import EngineInfo, ServerInfo
from tokspec.oracles.operations import ENCODING_OPERATIONS
from tokspec.oracles.variation import Variation
from tokspec.properties.cases import first_difference
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.faults.chat.altered import Request, altered
from tokspec.properties.faults.chat.prompts import before_last_answer, last_answer
from tokspec.properties.faults.split.patterns import of_pre
from tokspec.spec import implements

_NOT_IN_SERVER = ("llama-clean-spaces", "llama-strips-first-token")
"""llama-server joins the texts of the ids, and does not call llama.cpp's decoder."""
_LLAMA_CPP = "llama.cpp"
FOLLOWS_THE_FILE = "follows-the-file"


@dataclass(frozen=True)
class Option:
    """A variation that an engine may have."""

    variation: Variation
    excuse: str = ""
    """Why it is a note. Without one, it is a fault."""
    is_assumed: bool = False
    group: str = ""
    """Options of a group that are not assumed are switched all at once."""
    bears_on_all: bool = False
    """Whether it may show in decoding and in chats as well, whatever its stage."""


def options_for(info: EngineInfo, definition: Definition) -> list[Option]:
    """Return them in the order in which they apply."""
    if not (server := info.server):
        return [*_follows_the_file(info, definition)]
    found = [] if server.kind == "vllm" else [*_of_llama_cpp(server, definition)]
    if server.kind == "llama-server":
        found += _llama_server_policies()
    if server.kind == "openai":
        found.append(Option(_CONTINUES, "A policy of llama-server and of some other servers."))
    return [*found, *_stated_faults(server, definition)]


def choices(options: Sequence[Option], stages: Set[str]) -> list[tuple[Option, ...]]:
    """Return the sets of options to try on a wrong answer: any that are all excused go first."""
    group = tuple(one for one in options if one.group and not one.is_assumed)
    bearing = [one for one in options if one.variation.stage in stages or one.bears_on_all]
    singles = [(one,) for one in bearing if one not in group]
    # Policies act on the same chats, so two often show together.
    pairs = combinations((one for one in bearing if not one.group), 2)
    found: list[tuple[Option, ...]] = [*singles, *pairs]
    if not {*group}.isdisjoint(bearing):
        found = [*found, group, *(group + some for some in found)]
    return sorted(found, key=lambda some: not all(one.excuse for one in some))


@implements("DIR-1")
def _follows_the_file(info: EngineInfo, definition: Definition) -> Iterator[Option]:
    source = definition.source
    is_given_the_file = info.reads == "native" or info.copied
    gives_encodings = not ENCODING_OPERATIONS.isdisjoint(info.can)
    alone = source.file_alone or (source.file_inputs if gives_encodings else None)
    if alone and is_given_the_file and info.library != "transformers":
        # Every engine is told the folder's pad token, in `roles`.
        padder = replace(alone.padder, id=definition.pad_id)
        follows = Variation(
            id=FOLLOWS_THE_FILE,
            stage="load",
            title="Follows the tokenizer file, without its settings",
            fix="To give the ids that AutoTokenizer gives for the folder, apply those settings.",
            clause="DIR-1",
            detail=f"the folder means what {' and '.join(source.settings_files)} add too",
            edit=lambda edited: replace(
                alone, padder=padder, source=replace(edited.source, roles=alone.source.roles)
            ),
            replaces=True,
        )
        excuse = "It was given one file, and is not at fault for what the folder adds."
        yield Option(follows, excuse, bears_on_all=True)


def _of_llama_cpp(server: ServerInfo, definition: Definition) -> Iterator[Option]:
    """Any server but vLLM may run llama.cpp, and llama-server does."""
    option = partial(Option, is_assumed=server.kind == "llama-server", group=_LLAMA_CPP)
    if not (converted := _as_gguf(definition)):
        return
    if converted is not definition:
        title = "A GGUF cannot hold all that this tokenizer does"
        limit = Variation(
            id="gguf-limit",
            stage="load",
            title=title,
            clause="GGUF-1",
            detail="the best conversion of the model gives the same answer",
            edit=lambda _: converted,
            replaces=True,
        )
        yield option(limit, "A limit of the GGUF format, which no operator can lift.")
    rows = (r for r in deviations() if r.library == _LLAMA_CPP and r.id not in _NOT_IN_SERVER)
    for variation in variations(rows, converted).values():
        yield option(variation, "A known deviation of llama.cpp, which no operator can change.")
    if any(isinstance(step, StripMarks) for step in converted.normalizers):
        title = "Does not strip a combining mark that is given apart from its letter"
        keeps = Variation(
            id="llama-keeps-marks",
            stage="normalize",
            title=title,
            clause=StripMarks.clause,
            edit=_marks_kept,
        )
        yield Option(keeps, "A known deviation of older builds of llama.cpp, such as b9222.")


def _marks_kept(definition: Definition) -> Definition:
    steps = (step for step in definition.normalizers if not isinstance(step, StripMarks))
    return replace(definition, normalizers=tuple(steps))


def _as_gguf(definition: Definition) -> Definition | None:
    source = definition.source
    if source.format == "GGUF":
        return definition
    with suppress(LoadError):
        converted = reader.define(writer.file_values(definition), replace(source, format="GGUF"))
        details = converted.source.details
        return replace(converted, source=replace(source, format="GGUF", path=None, details=details))
    return None


def _continued(prompt: str, request: Request) -> str:
    """The answer has begun, so it follows the generation prompt that leaves no room to think."""
    if (text := last_answer(request)) is None:
        return prompt
    closed, opened = (
        before_last_answer(request, opens=opens, enable_thinking=False) for opens in (False, True)
    )
    return before_last_answer(request) + opened[first_difference(closed, opened) :] + text


_CONTINUES = Variation(
    id="server-continues-last-message",
    stage="chat",
    title="A last message from the assistant is continued",
    clause="CHAT-10",
    wrap=partial(altered, "prompt", _continued),
)


def _llama_server_policies() -> Iterator[Option]:
    def policy(variation: Variation, flag: str = "") -> Option:
        excuse = "A policy of llama-server" + f"; {flag} turns it off" * bool(flag)
        return Option(replace(variation, fix="", params=(), instances=()), f"{excuse}.", not flag)

    yield policy(_CONTINUES, "--no-prefill-assistant")
    thinks = CATALOGUE["variable-filled-in"].variation(("enable_thinking", True, False))
    title = "Thinking is on unless the request turns it off"
    yield policy(replace(thinks, id="server-thinks-by-default", title=title), "--reasoning off")
    keeps = CATALOGUE["prefix-space-kept"].variation()
    yield policy(replace(keeps, id="server-keeps-prefix-space"))


def _stated_faults(server: ServerInfo, definition: Definition) -> Iterator[Option]:
    """What a server says of itself is the cause only once it predicts a wrong answer."""
    if name := server.pre and of_pre(server.pre):
        yield Option(CATALOGUE["wrong-split-pattern"].variation((name,)))
    template, own = server.chat_template, definition.source.chat_templates
    if template and own and template.strip() not in map(str.strip, own.values()):

        def edit(edited: Definition) -> Definition:
            return replace(edited, source=edited.source.with_chat_templates({"default": template}))

        yield Option(
            Variation(
                id="server-has-another-template",
                stage="chat",
                title="The server has another chat template",
                fix="Put the model's template into the GGUF with `tokspec repair --chat-template "
                "source`, or start the server with --chat-template-file.",
                clause="CHAT-1",
                edit=edit,
            )
        )
