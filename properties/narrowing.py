"""Where no catalogued fault fits: what the evidence still shows, if anything."""

import re
from itertools import accumulate

from tokspec.impl.errors import EncodeError
from tokspec.oracles.engine import Engine, Failure
from tokspec.oracles.variation import Stage, Variation
from tokspec.properties.cases import Case
from tokspec.properties.faults.base import id_list
from tokspec.properties.traits import Traits

_LONG_RUN = 500
_OVERFLOW = re.compile(r"(?i)stack|recursion|SIGSEGV|SIGBUS|segmentation")

OVERFLOWS = Variation(
    "long-run-overflows-stack",
    "split",
    "PROP-6",
    "One long run of characters overflows the stack",
    "Use a regex engine that does not recurse for each character, or split by hand.",
)


def _in_stage(stage: Stage, clause: str, evidence: str) -> Variation:
    title = f"A fault in the {stage} stage that is not in the catalogue"
    return Variation(f"unidentified-in-{stage}", stage, clause, title, detail=evidence)


def narrow(traits: Traits, engine: Engine, case: Case) -> Variation | None:
    """Return the stage of a shrunk case, whose mode is the plainest in which it fails."""
    if isinstance(case.actual, Failure) and case.mode.op == "encode":
        return OVERFLOWS if _overflows(engine, case, case.actual) else None
    if not isinstance(case.input, str):
        clause = "DEC-11" if case.mode.op == "stream" else "DEC-1"
        return _in_stage("decode", clause, "the ids were given, so only decoding took part")
    if case.mode.add_special:
        return _in_stage("template", "TPL-1", "the same text is right with add_special off")
    if not case.mode.parse_special:
        return _in_stage("added", "ADD-3", "the same text is right with parse_special on")
    expected, actual = traits.ids(case.input), id_list(case.actual)
    added = traits.added_ids - {traits.definition.unk_id}
    if len(case.input) > _LONG_RUN:
        return None
    if any(id in added for id in expected):
        if [id for id in expected if id in added] != [id for id in actual if id in added]:
            return _in_stage("added", "ADD-1", "the added tokens in the answer differ")
        # Text beside an added token is also where a prefix space goes wrong.
        unprefixed = traits.bytes_of_ids(traits.ids("a")) == b"a"
        return _in_stage("added", "ADD-1", "it takes an added token") if unprefixed else None
    if any(id in added for id in actual) and len(case.input) > 2:
        return _in_stage("added", "ADD-1", "an added token is found where the text has none")
    if _crosses_a_cut(traits, case.input, actual):
        return _in_stage("split", "SPLIT-1", "a token reaches across the edge of a piece")
    return None


def _crosses_a_cut(traits: Traits, text: str, ids: list[int]) -> bool:
    try:
        pieces = [traits.unspell(piece) for piece in traits.pieces(text)]
    except EncodeError:
        return False
    tokens = [traits.bytes_of_ids([id]) for id in ids]
    cuts, ends = ({*accumulate(map(len, parts))} for parts in (pieces, tokens))
    # Text that was cut in two before any stage ran is split afresh, which also moves the edges.
    halved = (traits.ids(text[:at]) + traits.ids(text[at:]) for at in range(1, len(text)))
    return b"".join(pieces) == b"".join(tokens) and not cuts <= ends and ids not in halved


def _overflows(engine: Engine, case: Case, failure: Failure) -> bool:
    """Say whether the stack gives out on a run, and not on as much text in short words."""
    if len(case.input) < _LONG_RUN or not _OVERFLOW.search(failure.message + failure.stderr):
        return False
    return not isinstance(engine.ask(case.mode, ["ab, " * len(case.input)])[0], Failure)
