"""Where a derived oracle was given less than the whole definition."""

from dataclasses import replace

from tokspec.impl.definition import Definition
from tokspec.impl.models.bpe import MergeBpe, RankBpe
from tokspec.oracles import tiktoken_setup
from tokspec.oracles.derived_json import written
from tokspec.oracles.deviations.table import Change, Predictor


def _as_written(affects: str, *fields: str) -> Predictor:
    """Take these fields from the written file, but only if its writer reports a loss."""

    def predictor(definition: Definition) -> Change | None:
        file = written(definition)

        def edit(edited: Definition) -> Definition:
            return replace(edited, **{name: getattr(file.meaning, name) for name in fields})

        losses = file.loses(affects)
        return Change(edit, detail="; ".join(losses)) if losses else None

    return predictor


def merges_by_rank(definition: Definition) -> Change | None:
    if not isinstance(definition.model, MergeBpe):
        return None
    return Change(
        lambda edited: replace(edited, model=RankBpe(tiktoken_setup.ranks_of(definition)))
    )


PREDICTORS: dict[str, Predictor] = {
    "derived-added-tokens": _as_written("encode", "added", "cutter"),
    "derived-text-stages": _as_written("encode", "normalizers", "splitters"),
    "derived-model": _as_written("encode", "model"),
    "derived-decoder": _as_written(
        "decode", "decoders", "verbatim_added", "prefers_vocabulary", "skips_by_flag", "silent"
    ),
    "tiktoken-merges-by-rank": merges_by_rank,
}
