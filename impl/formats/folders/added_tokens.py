"""The tokens that each version of transformers adds to a tokenizer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tokspec.impl.definition import Definition
from tokspec.impl.formats import companions
from tokspec.impl.formats.companions import CONFIG, content_of
from tokspec.impl.formats.folders import classes
from tokspec.impl.formats.folders.classes import TokenizerClass, Version
from tokspec.impl.formats.folders.settings import DECODER, Settings, token_of
from tokspec.impl.formats.hf_json.nodes import Node
from tokspec.impl.formats.hf_json.reader import UNDECLARED
from tokspec.impl.formats.text_io import require_at_most
from tokspec.impl.stages.added import AddedToken
from tokspec.spec import implements

_ADDITIONAL, _EXTRA = "additional_special_tokens", "extra_special_tokens"
_MOST_EXTRA_IDS = 100_000


class _Special(NamedTuple):
    """A token that a setting or the class calls special."""

    token: AddedToken
    has_flags: bool
    """Whether it came as an object, and not as a string."""
    has_role: bool


@implements("DIR-3")
def in_order_of_adding(
    version: Version,
    kind: TokenizerClass,
    settings: Settings,
    file: Definition,
) -> list[AddedToken]:
    """Return each token as it is added. A later entry for the same text sets the flags."""
    is_pieces = file.source.format == "SentencePiece"
    # A class that builds its own stages starts from the vocabulary alone.
    is_rebuilt = version == 5 and kind.pipeline is not None
    is_rebuilt = is_rebuilt and not classes.keeps_the_json(kind, settings, file.source.format)
    present = [] if is_rebuilt else [replace(token, matched=True) for token in file.added]
    listed = _listed(version, settings, () if is_pieces else file.added)
    # Version 4 does not look a role's token up in added_tokens.json.
    unseen = settings.added_tokens.keys() - {one.content for one in file.added if not is_pieces}
    by_text = {one.content: one for one in listed if version == 5 or one.content not in unseen}
    specials = [*_with_roles(version, kind, settings, by_text)]
    others = _without_roles(version, kind, settings, file.added if is_pieces else None)
    at = len(specials) if version == 5 else len(settings.named(kind.roles))
    specials[at:at] = others
    there = {replace(token, id=UNDECLARED) for token in present}
    adding = [token for token in listed if replace(token, id=UNDECLARED) not in there]
    known = {token.content for token in (*present, *adding)}
    # Version 4 takes the first entry for a text, and version 5 passes over only an exact repeat.
    first: dict[object, _Special] = {}
    for one in specials:
        first.setdefault(one.token.content if version == 4 else (one.token, one.has_flags), one)
    every, specials = specials, [*first.values()]
    for token, has_flags, _ in specials:
        if token.content not in known or (version == 4 and has_flags):
            adding.append(token)
    promoted = {one.token.content for one in specials if one.has_role or version == 4}
    # Where `normalized` is left out, it is the opposite of `special` as that turns out.
    entries = settings.config.get(DECODER, dict, {}).values()
    left_out = {entry["content"] for entry in entries if entry.get("normalized") is None}
    adding = [
        replace(one, special=True, normalized=one.normalized and one.content not in left_out)
        if one.content in promoted
        else one
        for one in adding
    ]
    if version == 5 and kind.name in (classes.QWEN2.name, classes.QWEN3_5.name):
        # The class adds them once more, without their flags.
        adding += [AddedToken(UNDECLARED, one.token.content, special=True) for one in every]
    return [*present, *adding]


def _listed(
    version: Version, settings: Settings, of_json: Sequence[AddedToken]
) -> list[AddedToken]:
    """Return the tokens that are given with an id, in the order of the ids."""
    if DECODER in settings.config.fields:
        by_id = {token.id: token for token in settings.decoder_tokens()}
    else:
        additional = _list(settings.merged, _ADDITIONAL) * (version == 4)
        additional += _list(settings.config, _ADDITIONAL) * (version == 4 or _is_renamed(settings))
        special = {*map(content_of, (*settings.named({}).values(), *additional, *_extra(settings)))}
        by_id = {
            id: AddedToken(id, text, special=text in special, normalized=text not in special)
            for text, id in settings.added_tokens.items()
        }
        by_id |= {token.id: token for token in of_json}
    return [by_id[id] for id in sorted(by_id)]


def _with_roles(
    version: Version, kind: TokenizerClass, settings: Settings, listed: dict[str, AddedToken]
) -> Iterator[_Special]:
    for role, value in settings.named(kind.roles).items():
        text = content_of(value) or ""
        if text in listed and f"{role}_token" in settings.merged.fields:
            yield _Special(listed[text], has_flags=True, has_role=True)
        elif role == "mask" and isinstance(value, str) and version in kind.mask_strips_in:
            yield _Special(
                AddedToken(UNDECLARED, text, special=True, lstrip=True),
                has_flags=True,
                has_role=True,
            )
        else:
            yield _special(value, has_role=True)
    extra = settings.merged.fields.get(_EXTRA)
    own_roles = dict(extra) if isinstance(extra, dict) else {}
    if version == 5:
        usual = {f"{role}_token" for role in companions.ROLES}
        fields = settings.merged.fields.items()
        own_roles = {k: v for k, v in fields if k.endswith("_token") and k not in usual} | own_roles
    yield from (_special(value, has_role=True) for value in own_roles.values() if content_of(value))


def _without_roles(
    version: Version, kind: TokenizerClass, settings: Settings, pieces: Sequence[AddedToken] | None
) -> list[_Special]:
    """`pieces` are the control and user-defined pieces, if the file is a SentencePiece model."""
    of_config, of_map = (_list(node, _ADDITIONAL) for node in (settings.config, settings.merged))
    extra, is_in_config = _extra(settings), _is_renamed(settings)
    found: list[Any] = [*kind.more_special_tokens]
    of_pieces: list[_Special] = []
    if version == 5 and (is_in_config or isinstance(settings.merged.fields.get(_EXTRA), list)):
        found = [*of_config * is_in_config, *extra]
        return [_special(value, has_role=False) for value in found if content_of(value)]
    if version == 5 and pieces is not None:
        taken = (one for one in pieces if one.special or kind.model == "BPE")
        found, of_pieces = (
            [],
            [_Special(replace(one, matched=True), has_flags=True, has_role=False) for one in taken],
        )
    elif _ADDITIONAL in settings.merged.fields or extra:
        # Version 4 cannot load `extra` as a list, and so has no say on it.
        found = extra or [*of_config * (version == 4), *of_map]
    if kind.name == classes.T5.name and not any("<extra_id_" in str(one) for one in found):
        found += extra_ids(settings)
    return of_pieces + [_special(value, has_role=False) for value in found if content_of(value)]


def _extra(settings: Settings) -> list[Any]:
    return [*_list(settings.config, _EXTRA), *_list(settings.merged, _EXTRA)]


def _is_renamed(settings: Settings) -> bool:
    """Say whether version 5 reads `additional_special_tokens` as `extra_special_tokens`."""
    return _ADDITIONAL in settings.config.fields and not settings.config.fields.get(_EXTRA)


def extra_ids(settings: Settings) -> list[str]:
    """Return T5's sentinel tokens."""
    count = settings.config.count("extra_ids", 100)
    require_at_most(count, _MOST_EXTRA_IDS, "extra_ids")
    return [f"<extra_id_{number}>" for number in range(count)]


def _list(node: Node, key: str) -> list[Any]:
    is_table = key == _EXTRA and isinstance(node.fields.get(key), dict)
    return [] if is_table else node.get(key, list, [])


def _special(value: Any, *, has_role: bool) -> _Special:
    fields = value if isinstance(value, dict) else {"content": value}
    token = token_of(UNDECLARED, Node(fields | {"special": True}, CONFIG))
    return _Special(token, has_flags=isinstance(value, dict), has_role=has_role)
