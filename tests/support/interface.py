"""Describe the public interface as plain data, for comparison with the released snapshots.

The tests of a release reach into private modules only through this one, so they need never change.
"""

import dataclasses
import inspect
import pkgutil
import re
from functools import cache
from typing import get_args

import typer

from tokspec import cli, load, settings, spec
from tokspec.diffing.causes import KINDS
from tokspec.findings import baseline
from tokspec.findings.build import write_up
from tokspec.linting.rules import RULES
from tokspec.oracles import unicode_versions
from tokspec.oracles.deviations.table import deviations
from tokspec.oracles.operations import ENCODE
from tokspec.properties import file_checks, round_trip
from tokspec.properties.cases import Case
from tokspec.properties.diagnosis import call_history, growth, localize
from tokspec.properties.diagnosis.failure_group import FailureGroup
from tokspec.properties.faults import CATALOGUE
from tokspec.properties.model_context import ModelContext
from tokspec.reports.records import Result
from tokspec.spec.causes import Stage, in_stage


def describe(name):
    """Describe the function, record, exception or property with this dotted name."""
    found = pkgutil.resolve_name(name)
    if inspect.isclass(found) and issubclass(found, Exception):
        return {"bases": [base.__name__ for base in found.__mro__[1:-2]]}
    if dataclasses.is_dataclass(found):
        return {"fields": [field.name for field in dataclasses.fields(found)]}
    if inspect.isclass(found) or not callable(found):
        return {}
    return {"parameters": [_parameter(one) for one in inspect.signature(found).parameters.values()]}


def _parameter(parameter):
    """Return `name`, `name=default` or `*name=default`, where the star means keyword-only."""
    default = "..." if callable(parameter.default) else repr(parameter.default)
    star = "*" * (parameter.kind is parameter.KEYWORD_ONLY)
    return star + parameter.name + ("" if parameter.default is parameter.empty else f"={default}")


def commands():
    """Return each command's arguments, in order, and its flags."""
    group = typer.main.get_command(cli.app)
    return {name: _command(one) for name, one in {"": group, **group.commands}.items()}


def _command(command):
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    flags = {
        spelling: _values(command, one)
        for one in command.params
        if one not in arguments
        for spelling in (*one.opts, *one.secondary_opts)
    }
    return {"arguments": [_values(command, one) for one in arguments], "flags": flags}


def _values(command, parameter):
    """Return what a command line may do with an argument or a flag, as a list of words."""
    if getattr(parameter, "is_flag", False):
        return ["no value", "optional"]
    usage = (parameter.get_help_record(typer.Context(command)) or [""])[0]
    choices = [f"={word}" for word in re.findall(r"(?<=[<\[|])[\w.-]+", usage) if "|" in usage]
    repeats = parameter.multiple or parameter.nargs == -1
    return ["value", *choices, *["optional"] * (not parameter.required), *["repeats"] * repeats]


def ids():
    others = (
        *growth.CAUSES,
        *call_history.CAUSES,
        localize.OVERFLOWS,
        unicode_versions.unicode_version("15.1"),
    )
    return {
        "clauses": list(spec.clauses()),
        "causes": [
            *CATALOGUE,
            *(one.id for one in others),
            *(in_stage(stage, "", "").id for stage in get_args(Stage)),
            *round_trip.LOSSES,
            file_checks.REACHABLE,
        ],
        "known deviations": [row.id for row in deviations()],
        "causes of diff": list(KINDS),
        "lint rules": list(RULES),
    }


@cache
def _context():
    return ModelContext(load("builtin:bytes.json").definition)


def is_accepted(cause_id, params, details):
    """Say whether a baseline entry with these details accepts this instance of a cause."""
    cause = CATALOGUE[cause_id].variation(params)
    finding = write_up(_context(), "port", FailureGroup(Case(ENCODE, "a", [1]), cause), "")
    entry = baseline.Entry("port", "known", cause_id, details=tuple(details))
    judged = baseline.Baseline((entry,)).apply(Result("check", "fail", 1, 0.0, (finding,)))
    return cause.allowed or judged.findings[0].severity == "note"


def copy_baseline(source, destination):
    baseline.read(source).write(destination)


def settings_here():
    return dataclasses.asdict(settings.load())
