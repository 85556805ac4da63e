"""Decode ids one at a time."""

from tokspec.impl import reference
from tokspec.impl.definition import Definition
from tokspec.impl.stages.decoders import Ctc, Decoder, EndWords, StripEach
from tokspec.spec import implements

_KEPT = 8


@implements("DEC-11")
class DecodeStream:
    """Gives out text as soon as no later id can change it. The chunks join to `decode(ids)`."""

    def __init__(self, definition: Definition, *, skip_special: bool = False) -> None:
        self._definition, self._skip_special = definition, skip_special
        self._incremental = _is_incremental(definition.decoders)
        # Tokens already given out, kept so that the next ones are not decoded as if they came
        # first. `_given` is the length of their text.
        self._context: list[str] = []
        self._given = 0
        self._pending: list[str] = []

    def step(self, id: int) -> str:
        """Take the next id and return the text that it settles, which may be empty."""
        tokens = reference.surfaces(self._definition, [id], skip_special=self._skip_special)
        self._pending += tokens
        if not tokens or not self._incremental or self._waits():
            return ""
        return self.finish()

    def finish(self) -> str:
        """Return whatever is still held back. Call it after the last id."""
        window = self._context + self._pending
        whole = reference.decode_tokens(self._definition, window)
        chunk = whole[self._given :]
        alone = reference.decode_tokens(self._definition, self._pending)
        stands_alone = alone.strip() and whole.endswith(alone)
        self._context, text = (self._pending, alone) if stands_alone else (window, whole)
        if not stands_alone and len(window) > 4 * _KEPT:
            # A run of blanks never stands alone. Only its two ends bear on what follows.
            self._context = window[:_KEPT] + window[-_KEPT:]
            text = reference.decode_tokens(self._definition, self._context)
        self._given, self._pending = len(text), []
        return chunk

    def _waits(self) -> bool:
        tokens = self._pending[-4:]
        for step in self._definition.decoders:
            if not tokens or step.waits(tokens):
                return True
            tokens = step.apply(tokens)
        return False


def _is_incremental(steps: tuple[Decoder, ...]) -> bool:
    """Say whether a token's text is settled by what comes before it and a few tokens after."""
    if len(steps) > 1 and any(isinstance(step, Ctc | EndWords) for step in steps):
        return False
    fused = next((at for at, step in enumerate(steps) if step.fuses), len(steps))
    return all(
        isinstance(step, StripEach) and step.character == " " and not step.stop
        for step in steps[fused + 1 :]
    )
