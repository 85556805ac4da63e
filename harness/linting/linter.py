"""`tokspec lint`: run every rule that applies to a model."""

import os
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tokspec.diffing import best_conversion
from tokspec.diffing.native_oracles import Native
from tokspec.findings import outcomes, property_rows
from tokspec.findings.ids import file_finding_id
from tokspec.impl.definition import Definition, Source
from tokspec.impl.errors import LoadError
from tokspec.impl.formats.gguf import reader as gguf_reader
from tokspec.impl.formats.gguf.container import is_gguf, read_metadata
from tokspec.impl.formats.gguf.keys import Keys, to_values
from tokspec.impl.sources.locate import locate
from tokspec.linting import (
    chat_rules,
    encoding_rules,
    gguf_rules,
    json_rules,
    model_rules,
    token_rules,
)
from tokspec.linting.rules import RULES, Problem
from tokspec.loading import GivenTemplates, GivenTokens, SpecialTokens, read_model
from tokspec.oracles.engine import Failure, answer
from tokspec.properties.cases import alike
from tokspec.properties.model_context import ModelContext
from tokspec.reports.records import Finding, ModelInfo, PropertyRow, Result
from tokspec.runner.result_builder import build_result, describe_model

_LIBRARY_ONLY = ("truncation-on", "padding-on")
"""Rules about what the reference does not reproduce, so that its answer is the expected one."""


def lint(
    model: str | os.PathLike[str],
    *,
    pattern: str | None = None,
    native: bool = True,
    chat_template: str | os.PathLike[str] | None = None,
    special_tokens: SpecialTokens = None,
) -> Result:
    """Return a finding for each rule that the model breaks.

    With `native`, each counterexample is run on the library that reads the file.
    `chat_template`, a file or Jinja source, takes the place of the model's own.
    """
    started, templates = time.time(), GivenTemplates.of(chat_template)
    tokens = GivenTokens.of(special_tokens)
    try:
        definition = read_model(
            os.fspath(model), pattern=pattern, special_tokens=tokens, templates=templates
        )
    except LoadError as error:
        path, name, *_ = locate(model)
        if (stand_in := _despite_its_pre(path, name)) is None:
            return _unloadable(path, name, error, started)
        definition = templates.applied_to(stand_in) if templates else stand_in
    context = ModelContext(definition)
    with closing(Native(definition, wanted=native)) as library:
        problems = _problems(context)
        findings = [
            _with_counterexample(
                _finding(problem, definition.source.name), problem, context, library
            )
            for problem in problems
        ]
    cases = sum(problem.input is not None for problem in problems)
    notices = tuple(notice for notice in definition.source.notices if not notice.linted)
    info = describe_model(replace(definition, source=replace(definition.source, notices=notices)))
    return build_result(
        "lint",
        findings,
        cases=cases,
        seconds=time.time() - started,
        models=(info,),
        properties=_no_properties(info.name),
        not_checked=tuple(library.not_checked()),
    )


def _no_properties(model: str) -> list[PropertyRow]:
    reason = "lint only reads the file"
    return [property_rows.not_checked(name, reason, model) for name in property_rows.HEADLINE]


def _problems(context: ModelContext) -> list[Problem]:
    source, problems = context.definition.source, [*encoding_rules.check(context.definition.source)]
    if keys := best_conversion.keys_of(context.definition):
        problems += gguf_rules.check(keys, context)
    elif source.path and "json" in source.format and source.format != "tekken.json":
        document = json_rules.read_document(source.path)
        problems += json_rules.check_vocabulary(document)
        if source.format != "vocab.json":
            problems += json_rules.check(document, source.file_alone or context.definition)
    return [
        *problems,
        *model_rules.check(context),
        *token_rules.check(context),
        *chat_rules.check(context),
    ]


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
    return build_result(
        "lint",
        [_finding(problem, name) for problem in problems],
        cases=0,
        seconds=time.time() - started,
        models=(ModelInfo(name, str(path)),),
        properties=_no_properties(name),
        not_checked=(f"The other rules did not run, as the file does not load: {error}.",),
    )


def _finding(problem: Problem, model: str) -> Finding:
    rule = RULES[problem.rule]
    return Finding(
        id=file_finding_id(problem.rule, model, problem.detail),
        severity="note" if problem.excuse else "fault",
        property=problem.rule,
        engine="",
        clause=rule.clause,
        text=None,
        cause=replace(rule, fix=problem.fix or rule.fix, detail=problem.detail),
        model=model,
        stage=rule.stage,
        excuse=problem.excuse,
    )


def _with_counterexample(
    finding: Finding, problem: Problem, context: ModelContext, library: Native
) -> Finding:
    mode, input, expected = problem.mode, problem.input, problem.expected
    if input is None:
        return finding
    ours = answer(context.reference, mode, input)
    theirs = None if mode.takes_chat else library.ask(mode, input, ours)
    who = library.who if theirs is not None and alike(theirs, ours) else finding.model
    shown = wanted = None
    if problem.rule in _LIBRARY_ONLY:
        expected = ours
    elif expected is not None or not isinstance(ours, Failure):
        shown = outcomes.outcome(context, who, mode, ours, ours if expected is None else expected)
    if expected is not None:
        wanted = outcomes.outcome(context, "expected", mode, expected, ours)
    text = input if mode.takes_text else ours
    return replace(
        finding,
        text=text if isinstance(text, str) else None,
        call=outcomes.to_call(mode, input),
        expected=wanted,
        actual=shown,
    )
