"""Choose chats for the vectors: a few that catch the catalogue's chat faults, and then others."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from tokspec.impl.chat.record import Chat
from tokspec.oracles.engine import Engine
from tokspec.oracles.operations import CHAT, ENCODE, RENDER
from tokspec.properties.cases import predict
from tokspec.properties.diagnosis.chat_experiments import chat_probes
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.inputs.sweeps.base import spread
from tokspec.runner.job import Progress
from tokspec.vectors.confirming import Confirmer, Vector

USUAL_COUNT = 100


def vectors(confirmer: Confirmer, renderer: Engine, progress: Progress) -> Iterator[Vector]:
    """Yield chats whose prompt `renderer` confirms, and whose ids the other oracles do."""
    context, probes = confirmer.context, chat_probes(confirmer.context)
    prompts = zip(probes, renderer.ask(RENDER, probes), strict=True)
    confirmed = {chat: prompt for chat, prompt in prompts if prompt == context.prompt(chat)}
    confirmer.left_out["unconfirmed"] += len(probes) - len(confirmed)
    by_text = {one.text: one for one in confirmer.vectors(ENCODE, [*confirmed.values()])}
    usable = [chat for chat, prompt in confirmed.items() if prompt in by_text]
    catches = _cover(confirmer, usable, progress)
    others = (chat for chat in spread(usable, USUAL_COUNT) if chat not in catches)
    for chat in [*catches, *islice(others, max(USUAL_COUNT - len(catches), 0))]:
        vector, ids = by_text[confirmed[chat]], catches.get(chat, [])
        yield replace(
            vector,
            chat=chat,
            clause=CATALOGUE[ids[0]].clause if ids else RENDER.operation.clause,
            confirmed_by=(*vector.confirmed_by, renderer.info.name),
            catches=tuple(ids),
        )


def _cover(confirmer: Confirmer, chats: list[Chat], progress: Progress) -> dict[Chat, list[str]]:
    context, chosen = confirmer.context, dict[Chat, list[str]]()
    faults = [fault for fault in CATALOGUE.values() if fault.stage == "chat"]
    for done, fault in enumerate(faults):
        progress(fault.id, done, len(faults))
        for params in fault.instances(context)[:1]:
            assert fault.wrap
            faulty = fault.wrap(context.reference, *params)
            showing = (
                chat
                for chat in (*chosen, *chats)
                if predict(faulty, CHAT, chat) != predict(context.reference, CHAT, chat)
            )
            if (chat := next(showing, None)) and fault.id not in chosen.setdefault(chat, []):
                chosen[chat].append(fault.id)
    return chosen
