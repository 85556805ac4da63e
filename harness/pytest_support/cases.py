"""Run one test of `tokspec.testing.suite`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NoReturn

import hypothesis
import pytest

from tokspec import corpus, trust
from tokspec.commands.common import OUTPUT_FOLDER
from tokspec.diffing.comparison import diff
from tokspec.findings import baseline, property_rows, results, saved
from tokspec.findings.outcomes import from_call
from tokspec.impl.errors import UsageError
from tokspec.loading import GivenTemplates, GivenTokens, read_model
from tokspec.oracles.budget import DEFAULT_TIMEOUT_SECONDS
from tokspec.oracles.engine import Engine, Role
from tokspec.oracles.engine_spec import parse_engine, refuse_servers
from tokspec.oracles.transport.in_process import Factory, open_factory
from tokspec.properties.cases import Question
from tokspec.properties.inputs.sweeps.base import EVERY_MODE, Batch, Profile
from tokspec.properties.invariants import PROPERTIES, Property
from tokspec.properties.model_context import ModelContext
from tokspec.pytest_plugin import RESULT
from tokspec.pytest_support.hypothesis_runner import PropertySearch
from tokspec.reports import evidence, storage, wording
from tokspec.reports.records import Call, Result
from tokspec.reports.visible import quote
from tokspec.runner import check_run
from tokspec.runner.engines import EngineSet, start_engine
from tokspec.runner.job import FixedInputs, Job
from tokspec.runner.result_builder import build_result, describe_model
from tokspec.runner.runner import Runner

_EXAMPLES = {"quick": 1, "standard": 10, "deep": 100}
"""Times the `max_examples` of the Hypothesis profile in force."""


@dataclass(frozen=True)
class SuiteCase:
    """The parameters of one test: a model, an engine and what to check."""

    model: str = ""
    engine: str | Factory = ""
    """For the check `equivalence`, the other file."""
    role: Role = "subject"
    check: str = ""
    corpus: tuple[Path, ...] = ()
    corpus_column: tuple[str, ...] = ()
    regressions: Path | None = None
    baseline: Path | None = None
    profile: Profile = "quick"
    seed: int = 0
    pattern: str | None = None
    special_tokens: GivenTokens | None = None
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
    accept_declined: tuple[str, ...] = ()
    templates: GivenTemplates | None = None
    unicode_version: str | None = None


class _LastOpened:
    """The model and the engine of the last test. The next one mostly needs the same."""

    def __init__(self) -> None:
        self._context: dict[object, ModelContext] = {}
        self._engine: Engine | None = None
        self._engine_key: object = None

    def context(self, case: SuiteCase) -> ModelContext:
        key = (case.model, case.pattern, case.special_tokens, case.templates, case.unicode_version)
        if key not in self._context:
            definition = read_model(
                case.model,
                pattern=case.pattern,
                special_tokens=case.special_tokens,
                templates=case.templates,
                unicode_version=case.unicode_version,
            )
            self._context = {key: ModelContext(definition)}
        return self._context[key]

    def engine(self, case: SuiteCase) -> Engine:
        key = (self.context(case), case.engine, case.role, case.timeout_seconds)
        if self._engine is None or key != self._engine_key:
            self.close()
            definition = self.context(case).definition
            if isinstance(case.engine, str):
                refuse_servers(spec := parse_engine(case.engine))
                trust.remember([case.engine], [case.model])
                self._engine = start_engine(spec, case.role, definition, case.timeout_seconds)
            else:
                self._engine = open_factory(case.engine, definition)
            self._engine_key = key
        return self._engine

    def close(self) -> None:
        engine, self._engine = self._engine, None
        if engine is not None:
            engine.close()


_LAST_OPENED = pytest.StashKey[_LastOpened]()


def run(case: SuiteCase, request: pytest.FixtureRequest) -> None:
    """Pass, fail or skip the test, and leave its result for the plugin."""
    config, item = request.config, request.node
    if _LAST_OPENED not in config.stash:
        config.stash[_LAST_OPENED] = _LastOpened()
        config.add_cleanup(config.stash[_LAST_OPENED].close)
    last_opened = config.stash[_LAST_OPENED]
    case = replace(case, profile=config.getoption("tokspec_profile", None) or case.profile)
    known = baseline.read(case.baseline) if case.baseline else baseline.Baseline()
    context, shrunk = last_opened.context(case), None
    if case.check == "equivalence":
        result, shrunk = _equivalence(case, last_opened, known, item.nodeid)
    elif case.check in PROPERTIES:
        property, engine = PROPERTIES[case.check], last_opened.engine(case)
        if reason := property.why_not(context, engine.info):
            gap = f"The property {property.name}: {reason}."
            model = describe_model(context.definition)
            row = property_rows.not_checked(property.name, reason, model.name, engine.info.name)
            skipped = build_result("check", models=(model,), not_checked=(gap,), properties=[row])
            item.stash[RESULT] = storage.to_json(skipped)
            pytest.skip(f"{property.name} on {model.name}: {reason}")
        result, shrunk = _searched(case, last_opened, property, known, item.nodeid)
    else:
        run_it = _swept if case.check == "sweeps" else _regressions
        result = known.apply(run_it(case, _runner(case, context, last_opened.engine(case))))
    if isinstance(case.engine, str) and result.command == "check":
        with suppress(UsageError):
            result = saved.save_faults(result, OUTPUT_FOLDER)
    item.stash[RESULT] = storage.to_json(result)
    if result.partial:
        raise KeyboardInterrupt
    if result.verdict != "pass":
        _fail(result, shrunk)


def _fail(result: Result, shrunk: str | None) -> NoReturn:
    faults = results.faults(result.findings)
    # The first line is all that pytest's short summary shows.
    parts = ["; ".join(map(wording.title, faults)) or wording.verdict_sentence(result)]
    parts += [evidence.plain_report(result, one) for one in faults] or wording.not_checked(result)
    if shrunk is not None:
        parts.append(f"Hypothesis shrank its text to {quote(shrunk)}")
    pytest.fail("\n\n".join(parts), pytrace=False)


def _searched(
    case: SuiteCase,
    last_opened: _LastOpened,
    property: Property,
    known: baseline.Baseline,
    key: str,
) -> tuple[Result, str | None]:
    search = PropertySearch(
        _runner(case, last_opened.context(case), last_opened.engine(case)), known
    )
    examples = hypothesis.settings().max_examples * _EXAMPLES[case.profile]
    return search.run(property, examples, key), search.smallest


def _equivalence(
    case: SuiteCase, last_opened: _LastOpened, known: baseline.Baseline, key: str
) -> tuple[Result, str | None]:
    """`diff` knows what a format cannot state. If it sees no such limit, search with Hypothesis."""
    compared = diff(last_opened.context(case).definition, str(case.engine), native=False)
    if compared.verdict != "pass" or compared.comparison == "different":
        return compared, None
    other = replace(case, engine=f"model:{case.engine}")
    return _searched(other, last_opened, PROPERTIES["agreement"], known, key)


def _runner(case: SuiteCase, context: ModelContext, engine: Engine) -> Runner:
    job = Job(case.model, accept_declined=case.accept_declined)
    return Runner(EngineSet(job, context).add(engine, case.role))


def _swept(case: SuiteCase, runner: Runner) -> Result:
    own, as_chats = corpus.Corpus(case.corpus, case.corpus_column), runner.engine_set.takes_chats
    result = check_run.run(runner, profile=case.profile, seed=case.seed, more=own.units(as_chats))
    return own.noted_in(result, as_chats=as_chats)


def _regressions(case: SuiteCase, runner: Runner) -> Result:
    assert case.regressions
    path = case.regressions
    if not path.exists() or not any(corpus.records(path)):
        pytest.skip(f"{path} holds no regression input yet")
    recorded = list(_recorded(path))
    own = corpus.Corpus([path])
    texts = [Batch(list(own.documents()), EVERY_MODE)]

    def ask(batches: list[Batch]) -> None:
        runner.run(FixedInputs("your regressions", batches))

    for questions in recorded:
        for engine in runner.engines.values():
            engine.restart()
        ask([Batch([input], (mode,)) for mode, input in questions])
    ask(texts)
    result = runner.result({})
    return replace(result, not_checked=(*result.not_checked, *own.gaps(as_chats=False)))


def _recorded(path: Path) -> Iterator[list[Question]]:
    """Yield the calls of each line that records some, with the one that went wrong last."""
    for number, line in corpus.records(path):
        if isinstance(line, dict) and line.get("call"):
            try:
                calls = chain(line.get("earlier_calls") or (), [line["call"]])
                yield [from_call(storage.parse(Call, call)) for call in calls]
            except (storage.ResultError, UsageError, TypeError) as error:
                raise UsageError(f"{path}, line {number}: {error}") from None
