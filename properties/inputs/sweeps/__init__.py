"""Inputs derived from the tokenizer itself, in units of work that are independent of each other."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from tokspec.oracles.operations import CHAT_OPERATIONS
from tokspec.properties.inputs.chats.template_facts import facts_of
from tokspec.properties.inputs.sweeps import (
    added,
    boundaries,
    characters,
    chats,
    classes,
    decoding,
    documents,
    hazards,
    prepared,
    random_text,
    sizes,
    spans,
    state,
    vocabulary,
)
from tokspec.properties.inputs.sweeps.base import Batch, Part, Profile, Sweep
from tokspec.properties.model_context import ModelContext

SWEEPS = {
    sweep.name: sweep
    for sweep in (
        Sweep("everyday text", boundaries.everyday),
        Sweep("regressions", random_text.past_bugs),
        Sweep("added tokens", added.added_tokens, (1, 4, 16)),
        Sweep("first and last", boundaries.ends),
        Sweep("mixtures", random_text.mixtures, (1, 4, 100), seeded=True),
        Sweep("hazards", hazards.hazards),
        Sweep("odd id sequences", decoding.odd_sequences, seeded=True),
        Sweep("class strings", classes.class_strings, (1, 8, 200)),
        Sweep("every token", vocabulary.every_token, (1, 32, 32), tokens_per_part=6000),
        Sweep("familiar characters", characters.familiar_characters, (1, 2, 8)),
        Sweep("normal forms", characters.normal_forms, (1, 2, 2)),
        Sweep("repeats", state.repeats, (1, 1, 8), seeded=True),
        Sweep("runs", sizes.runs, (1, 3, 15)),
        Sweep("exact sizes", sizes.exact_sizes),
        Sweep("code points", characters.code_points, (1, 16, 100)),
        Sweep("atom pairs", classes.atom_pairs, (1, 4, 8)),
        Sweep("neighbours", vocabulary.neighbours, (1, 6, 40), tokens_per_part=1000, seeded=True),
        Sweep("every id", vocabulary.every_id, (1, 8, 8), tokens_per_part=20_000),
        Sweep("ascii strings", hazards.ascii_strings, (1, 4, 4)),
        Sweep("ties", vocabulary.ties, (1, 2, 8)),
        Sweep("notation", hazards.notation),
        Sweep("rival merges", vocabulary.rival_merges, (1, 24, 64), tokens_per_part=3000),
        Sweep("hypothesis", random_text.hypothesis, (1, 1, 16), seeded=True),
        Sweep("documents", documents.documents, (4, 4, 16), seeded=True),
        Sweep("long pieces", sizes.long_pieces, (2, 4, 8), seeded=True),
        Sweep("offsets", spans.offsets, (1, 4, 14), seeded=True, needs="offsets"),
        Sweep("prepared inputs", prepared.prepared_inputs, (1, 4, 8), seeded=True, needs="prepare"),
        Sweep("everyday chats", chats.everyday, of_chats=True),
        Sweep("tool use", chats.tools, (1, 2, 2), of_chats=True),
        Sweep("chat structure", chats.structure, (1, 2, 8), of_chats=True),
        Sweep("chat text", chats.text, (1, 2, 8), of_chats=True),
        Sweep("template branches", chats.branches, seeded=True, of_chats=True),
        Sweep("conversations", chats.conversations, of_chats=True),
        Sweep("long chats", chats.long_chats, (1, 1, 4), of_chats=True),
        Sweep("random chats", chats.hypothesis, (1, 1, 8), seeded=True, of_chats=True),
    )
}
"""By name. Among those of text, and among those of chats, the most productive come first."""


@dataclass(frozen=True)
class Unit:
    """A part of a sweep. With the model, it fixes the inputs wherever it runs."""

    sweep: str
    profile: Profile = "standard"
    seed: int = 0
    index: int = 0
    count: int = 1

    def batches(self, context: ModelContext) -> Iterator[Batch]:
        part = Part(
            context=context,
            profile=self.profile,
            seed=self.seed,
            index=self.index,
            count=self.count,
        )
        return (batch for batch in SWEEPS[self.sweep].batches(part) if batch.inputs)


def kinds_for(context: ModelContext, can: Collection[str]) -> tuple[bool, bool]:
    """Say whether engines that offer these operations are given texts, and whether chats."""
    on_chats = not CHAT_OPERATIONS.isdisjoint(can) and not facts_of(context).problem
    return not CHAT_OPERATIONS.issuperset(can), on_chats


def plan(
    context: ModelContext,
    profile: Profile,
    seed: int,
    without: Collection[str] = (),
    can: Collection[str] = ("encode",),
) -> list[Unit]:
    """Return the units of a run: the first part of each sweep, then the rest in step.

    `can` has the operations that some engine offers.
    """
    wanted = kinds_for(context, can)
    on_any_text = not (CHAT_OPERATIONS | {"prepare"}).issuperset(can)
    counts = {
        name: sweep.count(context, profile)
        for name, sweep in SWEEPS.items()
        if name not in without and wanted[sweep.of_chats]
        if (sweep.needs in can if sweep.needs else sweep.of_chats or on_any_text)
    }
    units = [
        Unit(sweep=name, profile=profile, seed=seed, index=i, count=n)
        for name, n in counts.items()
        for i in range(n)
    ]
    return sorted(units, key=lambda unit: unit.index / unit.count)
