"""What tokenizers 0.23 gives for a token that it places beyond the end of its piece (OFF-5).

It finds no alignment, and takes the token's bytes in the piece for bytes of the whole text.
"""

from tokspec.impl import offsets
from tokspec.impl.definition import Definition
from tokspec.impl.fast import heap_merge
from tokspec.impl.offsets import Offsets, Token
from tokspec.oracles.deviations.table import Change, Predictor
from tokspec.oracles.variation import Wrapper


def with_overruns(definition: Definition, text: str, *, add_special: bool) -> Offsets:
    owners = dict(enumerate(offsets.character_of_each_byte(text)))

    def placed(token: Token) -> Token:
        _, _, start, end = token.located
        if end <= len(token.piece.text.encode()):
            return token
        if start not in owners:
            return token._replace(span=(start, end))
        start = owners[start]
        return token._replace(span=(start, owners.get(end, owners.get(end - 1, start + 1) + 1)))

    found = list(map(placed, offsets.tokens(definition, text, heap_merge.merge)))
    return offsets.post_processed(definition, text, found, add_special=add_special)


class _Overrunning(Wrapper):
    def offsets(self, text: str, add_special: bool = False) -> Offsets:
        return with_overruns(self.definition, text, add_special=add_special)


def overruns(definition: Definition) -> Change | None:
    model = definition.model
    has_affix = getattr(model, "prefix", "") or getattr(model, "suffix", "")
    return Change(wrap=_Overrunning) if has_affix and getattr(model, "byte_fallback", 0) else None


PREDICTORS: dict[str, Predictor] = {"hf-span-beyond-piece": overruns}
