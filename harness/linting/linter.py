"""`tokspec lint`: run every rule that applies to a model."""

import os
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tokspec import outcomes
from tokspec.diffing import ideal, recording
from tokspec.diffing.natives import Native, alike
from tokspec.impl.definition import Definition, Source
from tokspec.impl.errors import LoadError
from tokspec.impl.formats import gguf_reader
from tokspec.impl.formats.gguf_container import is_gguf, read_metadata
from tokspec.impl.formats.gguf_keys import Keys, to_values
from tokspec.impl.formats.locating import locate
from tokspec.linting import encoding_rules, gguf_rules, json_rules, model_rules, token_rules
from tokspec.linting.rules import RULES, Problem
from tokspec.loading import read_model
from tokspec.oracles.engine import Failure, answer
from tokspec.properties.traits import Traits
from tokspec.reports.records import Cause, Finding, ModelInfo, Result

_LIBRARY_ONLY = ("truncation-on", "padding-on")
"""Rules about what the reference does not reproduce, so that its answer is the expected one."""


def lint(
    model: str | os.PathLike[str], *, pattern: str | None = None, native: bool = True
) -> Result:
    """Return a finding for each rule that the model breaks.

    With `native`, each witness is run on the library that reads the file.
    """
    started = time.time()
    try:
        definition = read_model(os.fspath(model), pattern=pattern)
    except LoadError as error:
        path, name, _ = locate(model)
        if (stand_in := _despite_its_pre(path, name)) is None:
            return _unloadable(path, name, error, started)
        definition = stand_in
    traits = Traits(definition)
    with closing(Native(definition, wanted=native)) as library:
        problems = _problems(traits)
        findings = [
            _with_witness(_finding(problem, definition.source.name), problem, traits, library)
            for problem in problems
        ]
    cases = sum(problem.input is not None for problem in problems)
    info = recording.model_info(definition)
    # A warning that sends the user here has become a finding.
    notices = tuple(notice for notice in info.notices if "`tokspec lint`" not in notice)
    return replace(
        recording.conclude("lint", findings, cases, started),
        models=(replace(info, notices=notices),),
        not_checked=tuple(library.not_checked()),
    )


def _problems(traits: Traits) -> list[Problem]:
    source, problems = traits.definition.source, [*encoding_rules.check(traits.definition.source)]
    if keys := ideal.keys_of(traits.definition):
        problems += gguf_rules.check(keys, traits)
    elif source.path and "json" in source.format and source.format != "tekken.json":
        document = json_rules.read_document(source.path)
        problems += json_rules.check_vocabulary(document)
        if source.format != "vocab.json":
            problems += json_rules.check(document, traits.definition)
    return [*problems, *model_rules.check(traits), *token_rules.check(traits)]


def _despite_its_pre(path: Path, name: str) -> Definition | None:
    """Read a GGUF that is refused for its `pre` alone, so that the other rules can run."""
    if not is_gguf(path):
        return None
    metadata = read_metadata(path)
    if not gguf_rules.is_unknown_pre(Keys(metadata.values, name)):
        return None
    values = metadata.values | to_values({"pre": "default"})
    return gguf_reader.define(values, Source("GGUF", name, path, metadata.sha256))


def _unloadable(path: Path, name: str, error: LoadError, started: float) -> Result:
    problems = list(json_rules.check_vocabulary(json_rules.read_document(path)))
    if not problems:
        raise error
    return replace(
        recording.conclude("lint", [_finding(problem, name) for problem in problems], 0, started),
        models=(ModelInfo(name, str(path)),),
        not_checked=(f"The other rules did not run, as the file does not load: {error}.",),
    )


def _finding(problem: Problem, model: str) -> Finding:
    rule = RULES[problem.rule]
    return Finding(
        recording.finding_id(problem.rule, model, problem.detail),
        "note" if problem.excuse else "fault",
        problem.rule,
        "",
        rule.clause,
        None,
        Cause(problem.rule, rule.stage, rule.title, problem.fix or rule.fix, problem.detail),
        model=model,
        stage=rule.stage,
        excuse=problem.excuse,
    )


def _with_witness(finding: Finding, problem: Problem, traits: Traits, library: Native) -> Finding:
    mode, input, expected = problem.mode, problem.input, problem.expected
    if input is None:
        return finding
    ours = answer(traits.reference, mode, input)
    theirs = library.ask(mode, input, ours)
    who = library.who if theirs is not None and alike(theirs, ours) else finding.model
    shown = wanted = None
    if problem.rule in _LIBRARY_ONLY:
        expected = ours
    elif expected is not None or not isinstance(ours, Failure):
        shown = outcomes.outcome(traits, who, mode, ours, ours if expected is None else expected)
    if expected is not None:
        wanted = outcomes.outcome(traits, "expected", mode, expected, ours)
    text = input if isinstance(input, str) else ours
    return replace(
        finding,
        text=text if isinstance(text, str) else None,
        call=outcomes.to_call(mode, input),
        expected=wanted,
        actual=shown,
    )
