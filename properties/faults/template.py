"""Faults in the ids that go around a text."""

from dataclasses import replace

from tokspec.impl.definition import Definition, Template
from tokspec.impl.tokenizer import Tokenizer
from tokspec.properties.faults.parameters import lengths
from tokspec.properties.faults.registry import Evidence, FaultRegistry, Params, each, id_list
from tokspec.properties.model_context import ModelContext

fault = FaultRegistry("template")


def _probes(context: ModelContext, *_: object) -> list[str]:
    template, tokens = context.definition.template, context.definition.tokens
    own = [tokens.get(id, "") for id in (*template.prefix, *template.suffix)]
    return ["", " ", *(text for one in own for text in (one, one + "a", "a" + one, one * 2))]


@fault.edit(
    "template-tokens-missing",
    "TPL-1",
    "add_special leaves out tokens of the template",
    "Read the post-processor, or a GGUF's add_bos_token and add_eos_token, and apply it.",
    variants=each("the prefix", "the suffix", "the prefix and the suffix"),
    probes=_probes,
    detail="{0}",
)
def template_tokens_missing(definition: Definition, which: str) -> Definition:
    old = definition.template
    prefix, suffix = (
        () if "prefix" in which else old.prefix,
        () if "suffix" in which else old.suffix,
    )
    return replace(definition, template=Template(prefix, suffix))


@fault.edit(
    "template-applied-twice",
    "TPL-1",
    "Tokens of the template are added twice",
    "Add them in one place only: the chat template or the encoder.",
    variants=[(2, 1), (2, 2), (1, 2)],
    probes=_probes,
)
def template_applied_twice(definition: Definition, prefixes: int, suffixes: int) -> Definition:
    old = definition.template
    return replace(definition, template=Template(old.prefix * prefixes, old.suffix * suffixes))


def _wrappings(evidence: Evidence) -> list[Params]:
    """Return each way of reading the answer as the right ids with a few around them."""
    bare, given = evidence.context.ids(evidence.text), id_list(evidence.actual)
    starts = (at for at in range(3) if given[at : at + len(bare)] == bare and at <= len(given))
    found = [(tuple(given[:at]), tuple(given[at + len(bare) :])) for at in starts]
    added = evidence.context.added_ids
    return [(before, after) for before, after in found if {*before, *after} <= added]


@fault.edit(
    "wrong-template",
    "TPL-1",
    "add_special adds other tokens than the model's template has",
    "Add exactly the template's prefix and suffix; many models have neither.",
    guess=_wrappings,
    plant=lambda context: [((token.id,), (token.id,)) for token in context.added[-1:]],
    probes=_probes,
    detail=lambda prefix, suffix: f"it adds {list(prefix)} before and {list(suffix)} after",
)
def wrong_template(
    definition: Definition, prefix: tuple[int, ...], suffix: tuple[int, ...]
) -> Definition:
    return replace(definition, template=Template(prefix, suffix))


@fault.encode(
    "template-always-applied",
    "TPL-1",
    "The template is applied although add_special is off",
    "Add the template's tokens only when asked to.",
    probes=_probes,
)
def template_always_applied(inner: Tokenizer, text: str, parse: bool, add: bool) -> list[int]:
    return inner.encode(text, parse, True)


@fault.encode(
    "tokens-always-added",
    "TPL-1",
    "Special tokens are added to every text",
    "Add a BOS or EOS only when add_special is on and the model's template has one.",
    guess=_wrappings,
    plant=lambda context: [((), (token.id,)) for token in context.added[-1:]],
    probes=_probes,
    detail=lambda prefix, suffix: f"{list(prefix)} before and {list(suffix)} after",
)
def tokens_always_added(
    inner: Tokenizer, text: str, parse: bool, add: bool, *around: tuple[int, ...]
) -> list[int]:
    return Template(*around).apply(inner.encode(text, parse, add))


@fault.encode(
    "template-skipped-for-some-texts",
    "TPL-1",
    "The template is not applied to every text",
    "With add_special on, add the prefix and suffix whatever the text is.",
    variants=each("to an empty one", "if its tokens are there", "if the prefix is there"),
    probes=_probes,
    detail="not {0}",
)
def template_skipped(inner: Tokenizer, text: str, parse: bool, add: bool, when: str) -> list[int]:
    ids, template = inner.encode(text, parse, add), inner.definition.template
    prefix, suffix = list(template.prefix), list(template.suffix)
    if not add or ("empty" in when and text):
        return ids
    ids = ids[len(prefix) : len(ids) - len(suffix)]
    if "empty" in when:
        return ids
    closed = "tokens" in when and ids[len(ids) - len(suffix) :] == suffix
    return prefix * (ids[: len(prefix)] != prefix) + ids + suffix * (not closed)


@fault.encode(
    "ids-truncated",
    "TPL-1",
    "The list of ids is cut short",
    "Switch truncation off: a tokenizer.json may carry a `truncation` section that loaders obey.",
    variants=each(512, 32_768),
    # A cut at the model's own limit is allowed (PREP-6).
    plant=lambda context: each(
        256 if 512 in context.definition.limits.lengths.values() else 512, 32_768
    ),
    guess=lambda found: each(len(id_list(found.actual))) if len(id_list(found.actual)) > 7 else [],
    probes=lambda context, most: lengths.probes(context, most * 4),
    detail="at {0:,}",
    long=True,
)
def ids_truncated(inner: Tokenizer, text: str, parse: bool, add: bool, most: int) -> list[int]:
    template = inner.definition.template if add else Template()
    return template.apply(inner.encode(text, parse)[: most - len(template.apply([]))])


_PADDINGS = [(side, rule) for side in ("after", "before") for rule in ("", "a multiple of ")]


def _paddings(evidence: Evidence) -> list[Params]:
    given = id_list(evidence.actual)
    if len(given) <= max(len(id_list(evidence.expected)), 3):
        return []
    return [(given[-(side == "after")], len(given), side, rule) for side, rule in _PADDINGS]


@fault.encode(
    "ids-padded",
    "TPL-1",
    "The list of ids is padded",
    "Switch padding off: a tokenizer.json may carry a `padding` section that loaders obey.",
    variants=[(0, 128, "after", ""), (0, 8, "after", "a multiple of ")],
    guess=_paddings,
    probes=lambda context, id, size, *_: lengths.probes(context, min(size * 4, 1000)),
    detail="with id {0}, {2} the text, to {3}{1}",
)
def ids_padded(
    inner: Tokenizer, text: str, parse: bool, add: bool, id: int, size: int, side: str, rule: str
) -> list[int]:
    ids = inner.encode(text, parse, add)
    padding = [id] * (-len(ids) % size if rule else size - len(ids))
    return ids + padding if side == "after" else padding + ids
