"""Say when a fault is exactly what another option, or another file of the model, would give."""

import warnings
from contextlib import suppress
from functools import lru_cache

from tokspec.impl.errors import LoadError
from tokspec.impl.formats.detect import load_definition
from tokspec.impl.tokenizer import Tokenizer
from tokspec.oracles.engine import Engine
from tokspec.oracles.transport.protocol import declaration
from tokspec.properties.cases import Case, explains, inputs_for, predict
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.diagnosis.known_causes import KnownCauses
from tokspec.properties.diagnosis.probes import general_probes
from tokspec.properties.inputs.sweeps.base import spread
from tokspec.properties.model_context import ModelContext

_FILES = ("tokenizer.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model")
_MOST_TOKENS = 3
_MOST_COMPARED = 200


def ignored_option(context: ModelContext, engine: Engine, group: FailureGroup) -> str:
    """Return how to declare an option that the engine seems unable to switch."""
    case, info, reference = group.case, engine.info, context.reference
    if info.server or info.library or info.is_other_model or info.meter.is_tight:
        return ""
    if case.stopped_engine or group.earlier is not None or group.property:
        return ""
    controls = [one.content for one in context.typical_added if one.special][:_MOST_TOKENS]
    texts = ["one two", *controls, *(f"one {content} two" for content in controls)]
    for option, value in case.mode.options.items():
        if type(value) is not bool or option in dict(info.always):
            continue
        other, own = case.mode.changed(**{option: not value}), case.mode
        if not explains(reference, Case(other, case.input, case.actual)):
            continue
        made = inputs_for(context, own, texts)
        inputs = [i for i in made if predict(reference, own, i) != predict(reference, other, i)]
        answers = (engine.ask(mode, inputs) for mode in (own, other) if info.offers(mode))
        cases = (Case(other, *pair) for some in answers for pair in zip(inputs, some, strict=True))
        if inputs and all(explains(reference, one) for one in cases):
            return (
                f"It acts as if {option} were always {'off' if value else 'on'}. If that is meant, "
                f"put {declaration(option, not value)} in the start reply, or give a Python "
                f"subject the attribute always = { {option: not value} }."
            )
    return ""


def other_file(context: ModelContext, causes: KnownCauses, group: FailureGroup) -> str:
    """Name a file beside the model's that gives the engine's answer wherever this fault shows."""
    case = group.case
    if case.failure or group.earlier is not None or group.property:
        return ""
    for name, other in _others(context):
        if not explains(other, case):
            continue
        own = [one for one in causes.all if group.cause and one.id == group.cause.id]
        probes = inputs_for(context, case.mode, spread(general_probes(context), _MOST_COMPARED))
        showing = [i for i in probes if any(causes.shows(one, case.mode, i) for one in own)]
        cases = [Case(case.mode, i, predict(causes.predictor, case.mode, i)) for i in showing]
        if all(explains(other, one) for one in (*cases, *group.tested)):
            return f"On such input it gives exactly what {name}, beside this file, gives."
    return ""


@lru_cache(maxsize=1)
def _others(context: ModelContext) -> list[tuple[str, Tokenizer]]:
    path, found = context.definition.source.path, []
    for other in (path.with_name(name) for name in _FILES if name != path.name) if path else ():
        with suppress(LoadError), warnings.catch_warnings(action="ignore"):
            if other.is_file():
                found.append((other.name, Tokenizer(load_definition(str(other)))))
    return found
