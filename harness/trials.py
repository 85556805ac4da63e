"""Run one test of `tokspec.testing.suite`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NoReturn

import hypothesis
import pytest

from tokspec import baseline, checking, corpus, replaying, results, saved, trust
from tokspec.commands.common import DEFAULT_TIMEOUT_SECONDS, OUTPUT_FOLDER
from tokspec.diffing.comparison import diff
from tokspec.hosting import Factory, HostedEngine
from tokspec.impl.errors import UsageError
from tokspec.jobs import OTHER_FILE, Bench, Given, Job, Seat, start_engine
from tokspec.ledger import Ledger, describe_model
from tokspec.loading import read_model
from tokspec.oracles.engine import Engine, Role
from tokspec.properties import round_trip
from tokspec.properties.cases import Question
from tokspec.properties.claims import PROPERTIES, Property
from tokspec.properties.sweeps.base import EVERY_MODE, Batch, Profile
from tokspec.properties.traits import Traits
from tokspec.pytest_plugin import RESULT
from tokspec.reports import evidence, storage, wording
from tokspec.reports.records import Call, Result
from tokspec.reports.visible import quote
from tokspec.searching import Search
from tokspec.verdicts import concluded

_EXAMPLES = {"quick": 1, "standard": 10, "deep": 100}
"""Times the `max_examples` of the Hypothesis profile in force."""


@dataclass(frozen=True)
class Trial:
    model: str = ""
    engine: str | Factory = ""
    """For the check `equivalence`, the other file."""
    role: Role = "subject"
    check: str = ""
    corpus: tuple[Path, ...] = ()
    regressions: Path | None = None
    baseline: Path | None = None
    profile: Profile = "quick"
    seed: int = 0
    pattern: str | None = None
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
    accept_declined: tuple[str, ...] = ()


class _Stock:
    """The model and the engine of the last test. The next one mostly needs the same."""

    def __init__(self) -> None:
        self._traits: dict[object, Traits] = {}
        self._engine: Engine | None = None
        self._engine_key: object = None

    def traits(self, trial: Trial) -> Traits:
        key = (trial.model, trial.pattern)
        if key not in self._traits:
            self._traits = {key: Traits(read_model(trial.model, pattern=trial.pattern))}
        return self._traits[key]

    def engine(self, trial: Trial) -> Engine:
        key = (trial.model, trial.pattern, trial.engine, trial.role, trial.timeout_seconds)
        if self._engine is None or key != self._engine_key:
            self.close()
            definition = self.traits(trial).definition
            if isinstance(trial.engine, str):
                trust.remember([trial.engine])
                self._engine = start_engine(
                    trial.engine, trial.role, definition, trial.timeout_seconds
                )
            else:
                self._engine = HostedEngine(trial.engine, str(definition.source.path))
            self._engine_key = key
        return self._engine

    def close(self) -> None:
        engine, self._engine = self._engine, None
        if engine is not None:
            engine.close()


_STOCK = pytest.StashKey[_Stock]()


def run(trial: Trial, request: pytest.FixtureRequest) -> None:
    """Pass, fail or skip the test, and leave its result for the plugin."""
    config, item = request.config, request.node
    if _STOCK not in config.stash:
        config.stash[_STOCK] = _Stock()
        config.add_cleanup(config.stash[_STOCK].close)
    stock = config.stash[_STOCK]
    trial = replace(trial, profile=config.getoption("tokspec_profile", None) or trial.profile)
    known = baseline.read(trial.baseline) if trial.baseline else baseline.Baseline()
    traits, shrunk = stock.traits(trial), None
    if trial.check == "equivalence":
        result, shrunk = _equivalence(trial, stock, known, item.nodeid)
    elif trial.check in PROPERTIES:
        property, engine = PROPERTIES[trial.check], stock.engine(trial)
        if reason := _why_not(property, traits, engine):
            gap = f"The property {property.name}: {reason}."
            model = describe_model(traits.definition, trial.model, trial.pattern)
            skipped = Result("check", "pass", 0, 0.0, models=(model,), not_checked=(gap,))
            item.stash[RESULT] = storage.to_json(concluded(skipped))
            pytest.skip(f"{property.name} on {model.name}: {reason}")
        result, shrunk = _searched(trial, stock, property, known, item.nodeid)
    else:
        run_it = _swept if trial.check == "sweeps" else _regressions
        result = known.apply(run_it(trial, _ledger(trial, traits, stock.engine(trial))))
    if isinstance(trial.engine, str) and result.command == "check":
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


def _why_not(property: Property, traits: Traits, engine: Engine) -> str:
    if property.needs not in engine.info.can:
        return f"{engine.info.name} does not offer {property.needs}"
    if property.strategy == "texts_with_added_tokens" and not traits.added:
        return "the model has no added tokens"
    if property.name == "round-trip" and round_trip.promise(traits) is None:
        return "the model's decoder is not the inverse of its encoder"
    return ""


def _searched(
    trial: Trial, stock: _Stock, property: Property, known: baseline.Baseline, key: str
) -> tuple[Result, str | None]:
    traits = stock.traits(trial)
    model = describe_model(traits.definition, trial.model, trial.pattern)
    search = Search(traits, model, stock.engine(trial), trial.role, known, trial.accept_declined)
    examples = hypothesis.settings().max_examples * _EXAMPLES[trial.profile]
    return search.run(property, examples, key), search.smallest


def _equivalence(
    trial: Trial, stock: _Stock, known: baseline.Baseline, key: str
) -> tuple[Result, str | None]:
    """`diff` knows what a format cannot state. If it sees no such limit, search with Hypothesis."""
    compared = diff(stock.traits(trial).definition, str(trial.engine), native=False)
    if compared.verdict != "pass" or compared.comparison == "different":
        return compared, None
    other = replace(trial, engine=f"{OTHER_FILE}{trial.engine}")
    return _searched(other, stock, PROPERTIES["agreement"], known, key)


def _ledger(trial: Trial, traits: Traits, engine: Engine) -> Ledger:
    name = engine.info.name
    seat = Seat(trial.engine if isinstance(trial.engine, str) else "", trial.role, name)
    job = Job(trial.model, (seat,), trial.pattern, trial.timeout_seconds, trial.accept_declined)
    return Ledger(job, Bench(traits, {name: engine}, trial.accept_declined))


def _swept(trial: Trial, ledger: Ledger) -> Result:
    own = corpus.Corpus(trial.corpus)
    return checking.run(ledger, profile=trial.profile, seed=trial.seed, more=own.units())


def _regressions(trial: Trial, ledger: Ledger) -> Result:
    assert trial.regressions
    path = trial.regressions
    if not path.exists() or not any(corpus.records(path)):
        pytest.skip(f"{path} holds no regression input yet")
    recorded = list(_recorded(path))
    texts = [Batch(list(corpus.documents([path])), EVERY_MODE)]

    def ask(batches: list[Batch]) -> None:
        ledger.take(ledger.bench.run(Given("your regressions", batches), ledger.limits))

    for questions in recorded:
        for engine in ledger.bench.engines.values():
            engine.restart()
        ask([Batch([input], (mode,)) for mode, input in questions])
    ask(texts)
    return ledger.result("check", {})


def _recorded(path: Path) -> Iterator[list[Question]]:
    """Yield the calls of each line that records some, with the one that went wrong last."""
    for number, line in corpus.records(path):
        if isinstance(line, dict) and line.get("call"):
            try:
                calls = chain(line.get("earlier_calls") or (), [line["call"]])
                yield [replaying.question(storage.parse(Call, call)) for call in calls]
            except (storage.ResultError, UsageError, TypeError) as error:
                raise UsageError(f"{path}, line {number}: {error}") from None
