"""The ids that a tokenizer class gives the pieces of a SentencePiece model."""

from dataclasses import replace

from tokspec.impl.definition import Definition, Template
from tokspec.impl.formats.companions import content_of
from tokspec.impl.formats.folders import added_tokens, classes
from tokspec.impl.formats.folders.classes import TokenizerClass
from tokspec.impl.formats.folders.settings import Settings
from tokspec.impl.models.base import Model
from tokspec.impl.models.bpe import MergeBpe, ScoreBpe
from tokspec.impl.models.unigram import UNK_PENALTY, Unigram
from tokspec.spec import implements


@implements("DIR-6")
def renumbered(file: Definition, kind: TokenizerClass, settings: Settings) -> Definition:
    """Return the file's own tokenizer, with the vocabulary in the class's order."""
    pieces = [*kind.first_pieces, *[*file.tokens.values()][kind.replaced_pieces :]]
    if kind.first_pieces:
        pieces.append("<mask>")
    if kind.name == classes.T5.name:
        pieces += reversed(added_tokens.extra_ids(settings))
    ids = {piece: id for id, piece in enumerate(pieces)}

    def moved(id: int) -> int | None:
        return ids.get(file.tokens[id])

    model = file.model
    assert isinstance(model, Unigram | ScoreBpe)
    scores = {piece: score for piece, score in model.scores.items() if piece in ids}
    roles = {role: new for role, id in file.source.roles.items() if (new := moved(id)) is not None}
    return replace(
        file,
        model=replace(
            model, ids=ids, scores=scores, unk="<unk>" if kind.first_pieces else model.unk
        ),
        source=replace(file.source, roles=roles),
        tokens=dict(enumerate(pieces)),
        added=tuple(replace(one, id=ids[one.content]) for one in file.added if one.content in ids),
        normalizers=(*kind.before_pieces(settings), *file.normalizers),
        template=Template(tuple(roles[role] for role in ("bos",) if role in roles)),
    )


def converted_model(definition: Definition) -> Model:
    """Return the model that transformers 5 makes of a SentencePiece model. It takes seconds."""
    model, ids = definition.model, definition.model.ids
    if isinstance(model, Unigram):
        scores = dict.fromkeys(ids, 0.0) | dict(model.scores)
        scores |= {one.content: 0.0 for one in definition.added if one.content in ids}
        return Unigram(ids, scores, min(scores.values()) - UNK_PENALTY, unk=model.unk)
    halves = ((piece[:at], piece[at:]) for piece in ids for at in range(1, len(piece)))
    pairs = [(left, right) for left, right in halves if left in ids and right in ids]
    pairs.sort(key=lambda pair: (ids[pair[0] + pair[1]], len(pair[0])))
    merges = {pair: rank for rank, pair in enumerate(pairs)}
    return MergeBpe(ids, merges, byte_fallback=True, fuse_unk=True, unk=model.unk)


def renamed_in_5(kind: TokenizerClass, settings: Settings) -> str:
    """Return the settings whose tokens transformers 5 writes over entries of the vocabulary."""
    named = settings.named(kind.roles) if kind.first_pieces else {}
    roles = (role for role in ("bos", "pad", "eos", "unk", "mask") if role in named)
    return ", ".join(f"{r}_token" for r in roles if content_of(named[r]) != kind.roles[r])
