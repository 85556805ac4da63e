"""The sweeps of chats. Each holds only chats that the model's template accepts."""

from collections.abc import Iterable, Iterator
from itertools import chain

from tokspec.impl.chat.record import Chat
from tokspec.oracles.operations import CHAT_MODES
from tokspec.properties.inputs.chats import structures, text_chats, tool_chats
from tokspec.properties.inputs.chats.branch_search import BranchSearch
from tokspec.properties.inputs.chats.branch_tracing import well_typed
from tokspec.properties.inputs.chats.parts import Data
from tokspec.properties.inputs.chats.template_facts import facts_of
from tokspec.properties.inputs.sweeps.base import Batch, Part, distinct


def _batch(part: Part, *drafts: Iterable[Data]) -> Batch:
    facts = facts_of(part.context)
    return Batch(well_typed(facts, facts.accepted(part.share([*chain(*drafts)]))), CHAT_MODES)


def everyday(part: Part) -> Iterator[Batch]:
    yield _batch(part, structures.everyday())


def tools(part: Part) -> Iterator[Batch]:
    yield _batch(part, tool_chats.arguments(), tool_chats.definitions())
    yield _batch(part, tool_chats.calls(), tool_chats.schemas())
    if part.profile != "quick":
        yield _batch(part, tool_chats.nested_arguments(), tool_chats.nested_schemas())


def structure(part: Part) -> Iterator[Batch]:
    facts = facts_of(part.context)
    yield _batch(part, structures.odd_messages(), structures.reasoning())
    yield _batch(part, structures.variables(facts))
    yield _batch(part, structures.role_orders(facts, part.pick(3, 4, 5)))


def text(part: Part) -> Iterator[Batch]:
    facts = facts_of(part.context)
    if part.index == 0:
        yield Batch(text_chats.in_every_place(facts), CHAT_MODES)
        yield Batch(text_chats.with_own_syntax(facts), CHAT_MODES)
    strings = part.share(text_chats.awkward_strings(facts))[:: part.pick(6, 1, 1)]
    yield Batch(text_chats.one_at_a_time(facts, strings, part.pick(1, 2, 12)), CHAT_MODES)


def branches(part: Part) -> Iterator[Batch]:
    search = BranchSearch(facts_of(part.context), part.random("branches"))
    yield Batch(search.run(part.pick(500, 2000, 20_000)), CHAT_MODES)


def conversations(part: Part) -> Iterator[Batch]:
    facts = facts_of(part.context)
    drafts = chain.from_iterable(structures.conversations(facts))
    # One by one, as a chat that comes again is the point.
    chats: list[Chat] = [chat for draft in drafts for chat in facts.accepted([draft])]
    yield Batch(well_typed(facts, chats), CHAT_MODES)


def long_chats(part: Part) -> Iterator[Batch]:
    lengths = part.pick((12, 70), (12, 70, 300), (12, 70, 300, 1100))
    sizes = part.pick((300, 5000), (300, 5000, 40_000), (300, 5000, 40_000, 300_000))
    yield Batch(text_chats.long_texts(facts_of(part.context), part.share(sizes)), CHAT_MODES)
    yield _batch(part, structures.long_chats(lengths))


def hypothesis(part: Part) -> Iterator[Batch]:
    from tokspec.properties.inputs.chats.strategies import accepted_chats
    from tokspec.properties.inputs.strategies import draw

    seed = part.random("chats").getrandbits(64)
    chats = draw(accepted_chats(facts_of(part.context)), part.pick(40, 120, 400), seed)
    yield Batch(distinct(chats), CHAT_MODES)
