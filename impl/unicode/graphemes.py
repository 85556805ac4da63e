"""Extended grapheme clusters (UAX #29) of Unicode 17."""

import re
from functools import cache
from itertools import accumulate, pairwise

from tokspec.impl.patterns.pattern import Matcher
from tokspec.impl.patterns.syntax import Fragment
from tokspec.impl.unicode import ucd
from tokspec.impl.unicode.charset import ANY

_CLUSTER = """
    {CR}{LF} | {Break} | {Prepend}*
    (?: {L}* (?: {V}+ | {LV}{V}* | {LVT} ) {T}* | {L}+ | {T}+
      | {Regional_Indicator}{Regional_Indicator}
      | {Pictographic} (?: {Extend}* {ZWJ} {Pictographic} )*
      | {InCB_Consonant} (?: {InCB_Extend}* {InCB_Linker} {Joining}* {InCB_Consonant} )+
      | {Ordinary} )
    {Trailing}*
"""


def graphemes(text: str) -> list[str]:
    if text.isascii() and "\r\n" not in text:
        return list(text)
    matcher = _matcher()
    clusters = matcher.compiled.findall(text.translate(matcher.letters or ""))
    return [text[start:end] for start, end in pairwise(accumulate(map(len, clusters), initial=0))]


@cache
def _matcher() -> Matcher:
    sets = dict(ucd.grapheme_classes())
    sets["Break"] = sets["Control"] | sets["CR"] | sets["LF"]
    sets["Ordinary"] = ANY - sets["Break"]
    sets["Joining"] = sets["InCB_Extend"] | sets["InCB_Linker"]
    sets["Trailing"] = sets["Extend"] | sets["ZWJ"] | sets["SpacingMark"]
    fields = re.split(r"\{(\w+)\}", "".join(_CLUSTER.split()))
    return Matcher(Fragment(tuple(sets[f] if n % 2 else f for n, f in enumerate(fields))))
