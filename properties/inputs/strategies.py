"""Hypothesis strategies for text that tokenizers get wrong.

Those that take a `model` accept what `tokspec.load` returns. None draws a lone surrogate.
"""

import gc
from typing import TypeVar

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from tokspec.impl.tokenizer import Tokenizer
from tokspec.properties.inputs import hard_strings
from tokspec.properties.inputs.chats import frames
from tokspec.properties.model_context import ModelContext

Model = Tokenizer | ModelContext
Texts = st.SearchStrategy[str]
_Value = TypeVar("_Value")


def context_of(model: Model) -> ModelContext:
    return model if isinstance(model, ModelContext) else ModelContext(model.definition)


def _joined(parts: Texts, most: int = 8) -> Texts:
    return st.lists(parts, min_size=1, max_size=most).map("".join)


def unicode_characters() -> Texts:
    """Any one scalar value, assigned or not."""
    # The same set as `codec="utf-8"`, for which Hypothesis first spends seconds on a table.
    return st.characters(exclude_categories=["Cs"])


def control_characters() -> Texts:
    """One C0 or C1 control, or an invisible format character."""
    return st.sampled_from(hard_strings.CONTROLS + hard_strings.FORMATS)


def whitespace_runs() -> Texts:
    """Runs of every kind of whitespace, and of what some languages take for it."""
    usual = st.sampled_from(hard_strings.WHITESPACE[:4] + hard_strings.SPACINGS)
    return _joined(
        usual | st.sampled_from(hard_strings.WHITESPACE + hard_strings.NEARLY_WHITESPACE), 3
    )


def marked_letters() -> Texts:
    """A letter with combining marks, in any order."""
    marks = st.sampled_from(hard_strings.MARKS) | st.characters(categories=["Mn", "Mc", "Me"])
    return st.tuples(st.sampled_from(hard_strings.LETTERS), _joined(marks, 3)).map("".join)


def digit_runs() -> Texts:
    """Numbers in any script."""
    return _joined(
        st.sampled_from(hard_strings.DIGITS) | st.characters(categories=["Nd", "Nl", "No"]), 4
    )


def contractions() -> Texts:
    """An apostrophe and an ending, in any case, perhaps inside a word."""
    sides = st.sampled_from(["", "it", "A", " ", "\n", "art"])
    return st.tuples(sides, st.sampled_from(hard_strings.CONTRACTIONS), sides).map("".join)


def emoji() -> Texts:
    """Emoji, with modifiers, selectors and joiners."""
    return st.sampled_from(hard_strings.EMOJI) | st.integers(0x1F300, 0x1FAFF).map(chr)


def vocabulary_fragments(model: Model) -> Texts:
    """The text of a token, or the token as the vocabulary spells it."""
    context = context_of(model)
    if not context.tokens:
        return st.nothing()
    tokens = st.integers(0, len(context.tokens) - 1).map(context.tokens.__getitem__)
    return tokens.map(lambda token: context.bytes_of(token).decode(errors="ignore")) | tokens


def added_tokens(model: Model) -> Texts:
    """The whole text of a control or user-defined token. Empty if the model has none."""
    context = context_of(model)
    groups = ([t.content for t in tokens] for tokens in (context.typical_added, context.added))
    return st.one_of([st.sampled_from(group) for group in groups if group])


def near_added_tokens(model: Model) -> Texts:
    """Added tokens cut off, adjacent, nested in each other, or in look-alike characters."""
    whole = added_tokens(model)
    places = st.integers(1, 20)
    return st.one_of(
        st.builds(lambda token, at: token[:at], whole, places),
        st.tuples(whole, whole).map("".join),
        st.builds(lambda outer, inner, at: outer[:at] + inner + outer[at:], whole, whole, places),
        whole.flatmap(lambda token: st.sampled_from(hard_strings.near_spellings(token))),
    )


def plain_texts(model: Model) -> Texts:
    """Mixtures of all of the above but added tokens."""
    return _joined(_plain_atoms(context_of(model)))


def _plain_atoms(context: ModelContext) -> Texts:
    return st.one_of(
        st.sampled_from(hard_strings.LETTERS + hard_strings.PUNCTUATION + hard_strings.NOTATION),
        whitespace_runs(),
        vocabulary_fragments(context),
        digit_runs(),
        contractions(),
        marked_letters(),
        control_characters(),
        emoji(),
        unicode_characters(),
    )


def texts_with_added_tokens(model: Model) -> Texts:
    """An added token between any two texts."""
    context = context_of(model)
    side = st.just("") | _joined(_plain_atoms(context) | near_added_tokens(context), 3)
    return st.tuples(side, added_tokens(context), side).map("".join)


def chat_prompts(model: Model) -> Texts:
    """Prompts in the model's chat template, rendered in Jinja's sandbox, with odd messages."""
    context = context_of(model)
    layouts = st.sampled_from(frames.frames(context))
    messages = _joined(_plain_atoms(context) | added_tokens(context), 4)
    return st.builds(lambda frame, message: frame.replace(frames.SLOT, message), layouts, messages)


def texts(model: Model) -> Texts:
    """Everything on this page."""
    context = context_of(model)
    return st.one_of(
        st.text(unicode_characters()),
        plain_texts(context),
        _joined(_plain_atoms(context) | added_tokens(context) | near_added_tokens(context)),
        texts_with_added_tokens(context),
        chat_prompts(context),
    )


def draw(strategy: st.SearchStrategy[_Value], count: int, from_seed: int) -> list[_Value]:
    """Return up to `count` examples, so that an engine can be asked about all at once."""
    drawn: list[_Value] = []

    @seed(from_seed)
    @settings(
        max_examples=count,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(strategy)
    def collect(example: _Value) -> None:
        drawn.append(example)

    # Hypothesis's first run walks every object twice, and so the vocabulary, unless it is frozen.
    is_ours_to_undo = not gc.get_freeze_count()
    if is_ours_to_undo:
        gc.freeze()
    try:
        collect()
    finally:
        if is_ours_to_undo:
            gc.unfreeze()
    return drawn
