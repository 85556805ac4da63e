"""Every added token in every kind of neighbourhood, repeated, and nearly spelled."""

from collections.abc import Iterator

from tokspec.oracles.operations import ENCODE, PLAIN
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.chats import frames
from tokspec.properties.inputs.sweeps.base import EVERY_MODE, Batch, Part, distinct, spread
from tokspec.properties.model_context import ModelContext

_SIDES = [
    "",
    " ",
    "a",
    "\n",
    ".",
    "1",
    "  ",
    "<",
    ">",
    "_",
    "é",
    "中",
    "😀",
    "\t",
    "'s",
    " a",
    "a ",
]
_MORE_SIDES = [
    *hard_strings.WHITESPACE,
    *hard_strings.SPACINGS,
    *hard_strings.PUNCTUATION,
    *"\0\u0301\u0338\u200d▁²\ufeff",
]
# Other models' markers are ordinary text to this one.
_FOREIGN = [
    *("<|endoftext|>", "<|im_start|>", "<|eot_id|>", "<|x|>", "<||>", "<s>", "</s>", "<unk>"),
    *("<pad>", "<mask>", "[CLS]", "[SEP]", "[UNK]", "[MASK]", "[INST]", "<bos>", "<think>"),
]


def surrounded(content: str) -> list[str]:
    """Return the few texts that tell most about how one token is matched."""
    shapes = ("@", "a@b", " @ ", "a @ b", "a\n@\nb", ".@.", "@@", "@ @", "a  @  b", "@a@b@")
    return [shape.replace("@", content) for shape in shapes]


def overlaps(context: ModelContext) -> Iterator[str]:
    """Yield texts in which one token begins inside another."""
    contents = [token.content for token in spread(context.added, 400)]
    by_opening: dict[str, list[str]] = {}
    for content in contents:
        for end in range(1, min(len(content), 40)):
            by_opening.setdefault(content[:end], []).append(content[end:])
    for content in contents:
        for start in range(max(len(content) - 40, 0), len(content)):
            yield from (content + rest for rest in spread(by_opening.get(content[start:], []), 4))


def added_tokens(part: Part) -> Iterator[Batch]:
    context = part.context
    contents = [token.content for token in context.added]
    typical = [token.content for token in context.typical_added]
    every = [text for content in part.share(contents + _FOREIGN) for text in surrounded(content)]
    if part.profile == "quick":
        every = every[::10] + list(spread(every, 1200))
    yield Batch(distinct(every[:600]), EVERY_MODE)
    texts = every[600:] + contents * (part.index == 0)
    # In a long list of like tokens each gets a part of the neighbourhoods, a different one each.
    stride = len(contents) // part.pick(4, 60, 2000) + 1
    for number, content in enumerate(part.share(contents)):
        found = hard_strings.near_spellings(content)
        found += [text for s in _SIDES + _MORE_SIDES for text in (s + content, content + s)]
        texts += found if content in typical else found[(number + part.seed) % stride :: stride]
    for content in part.share(typical[: part.pick(4, 16, 16)]):
        texts += [before + content + after for before in _SIDES for after in _SIDES]
        texts += [content[:at] for at in range(len(content))] + hard_strings.single_edits(content)
        texts += [
            (content + gap) * count for gap in ("", "a", "\n") for count in (3, 4, 9, 70, 300)
        ]
        texts += [
            content + gap + other for other in typical for gap in ("", " ", "\n", "a", "\n\n")
        ]
    for content in part.share(typical[:2]):
        texts += [content + gap + content for gap in _SIDES + _MORE_SIDES]
    first = contents[: part.pick(8, 32, 200)]
    texts += [one + other for one in part.share(first) for other in first]
    texts += part.share(list(overlaps(context)))
    yield Batch(distinct(texts), (ENCODE, PLAIN))
    if part.index == 0:
        yield Batch(frames.examples(context), EVERY_MODE)
