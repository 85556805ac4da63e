"""Run `check`: compare engines with the reference on one model."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from tokspec.corpus import Corpus
from tokspec.findings.outcomes import from_call
from tokspec.impl.errors import UsageError
from tokspec.loading import read_model
from tokspec.oracles.engine import Engine, EngineError, Role
from tokspec.oracles.registry import default_oracles
from tokspec.properties.cases import Case, comparable, explains
from tokspec.properties.inputs import input_kinds, sweeps
from tokspec.properties.inputs.sweeps.base import PROFILES, Profile
from tokspec.properties.model_context import ModelContext
from tokspec.reports.records import Finding, Result
from tokspec.runner.engines import EngineConfig, EngineSet, Job, Progress, Work, start_engine
from tokspec.runner.gc_tuning import collecting_rarely
from tokspec.runner.parallel import ParallelComparer
from tokspec.runner.runner import Runner

_LONGEST_TIMED = {"quick": 16_384, "standard": 65_536, "deep": 262_144}


@contextmanager
def opened(
    model: str,
    subjects: Sequence[str] = (),
    oracles: Sequence[str] = (),
    *,
    pattern: str | None = None,
    timeout_seconds: float = 10.0,
    accept_declined: Sequence[str] = (),
) -> Iterator[Runner]:
    """Load the model and start the engines: with none named, every oracle that applies."""
    accepted = input_kinds.checked(accept_declined)
    definition = read_model(model, pattern=pattern)
    defaults, left_out = ([], []) if subjects or oracles else default_oracles(definition)
    wanted: list[tuple[str, Role]] = [(spec, "subject") for spec in subjects]
    wanted += [(spec, "oracle") for spec in (*oracles, *defaults)]
    seats = []
    with EngineSet(ModelContext(definition), {}, accepted) as engine_set:
        for spec, role in dict.fromkeys(wanted):
            try:
                engine = start_engine(spec, role, definition, timeout_seconds)
            except EngineError as error:
                if spec not in defaults:
                    raise
                left_out.append(f"{spec} was left out: {error}")
                continue
            seats.append(EngineConfig(spec, role, _free_name(engine, engine_set.engines)))
            engine_set.engines[seats[-1].name] = engine
        if not seats:
            raise UsageError(
                " ".join(["no oracle can check this model; name a --subject.", *left_out])
            )
        runner = Runner(Job(model, tuple(seats), pattern, timeout_seconds, accepted), engine_set)
        runner.not_checked += left_out
        yield runner


def _free_name(engine: Engine, taken: Collection[str]) -> str:
    name, version = engine.info.name, engine.info.version
    numbered = (f"{name} ({number})" for number in range(2, len(taken) + 3))
    return next(n for n in chain([name, f"{name} {version}".strip()], numbered) if n not in taken)


@collecting_rarely()
def run(
    runner: Runner,
    *,
    profile: Profile = "standard",
    seed: int = 0,
    jobs: int = 1,
    fail_fast: bool = False,
    without: Collection[str] = (),
    more: Iterable[Work] = (),
    progress: Progress = lambda label, done, total: None,
) -> Result:
    """Run the profile's sweeps and `more`. Ctrl-C gives what was found so far, marked partial."""
    units = sweeps.plan(runner.context, profile, seed, without)
    # A user's own text is what they care about most, so it follows the first few sweeps.
    works = chain(units[:3], more, units[3:])
    crew = ParallelComparer(runner.job, runner.engine_set, jobs, lambda: runner.limits)
    facts = {"profile": profile, "seed": str(seed)}
    try:
        with closing(crew.comparisons(works)) as comparisons:  # type: ignore[type-var]
            for done, comparison in enumerate(comparisons, 1):
                label = f"{runner.compared:,} inputs, {comparison.source}"
                progress(label, done, max(len(units), done + 1))
                runner.take(comparison)
                if done == 3 and "growth" not in without and not (fail_fast and runner.has_fault):
                    _measure_growth(runner, profile)
                if fail_fast and runner.has_fault:
                    runner.why_incomplete.append("--fail-fast stopped the run at its first fault.")
                    break
        return runner.result("check", facts)
    except KeyboardInterrupt:
        return runner.result("check", facts, partial=True)


def _measure_growth(runner: Runner, profile: Profile) -> None:
    for investigator in runner.investigators.values():
        if investigator.role == "subject" and not investigator.limits.abandoned:
            investigator.measure_growth(_LONGEST_TIMED[profile])


def _second_opinions(runner: Runner, result: Result) -> Result:
    """Put each fault to an oracle, so that no subject is accused on the reference's word alone."""
    context = runner.context
    note = "The reference against an oracle, except on the inputs of faults; add --oracle for that."
    result = replace(result, not_checked=(*result.not_checked, note))
    if result.partial or not any(f.severity == "fault" and f.actual for f in result.findings):
        return result
    try:
        spec = default_oracles(context.definition)[0][0]
        oracle = start_engine(spec, "oracle", context.definition, runner.job.timeout_seconds)
    except (IndexError, EngineError):
        return result

    def confirmed(finding: Finding) -> Finding:
        if finding.severity != "fault" or not finding.call or len(finding.text or "") > 20_000:
            return finding
        mode, input = from_call(finding.call)
        case = Case(mode, input, oracle.ask(mode, [input])[0])
        if not finding.engine or not comparable([], case.actual):
            return finding
        who = f"The oracle {oracle.info.name} {oracle.info.version}"
        agrees = "gives" if explains(context.reference, case) else "does not give"
        return replace(finding, summary=f"{finding.summary} {who} {agrees} the reference's answer.")

    with closing(oracle):
        return replace(result, findings=tuple(map(confirmed, result.findings)))


def check(
    model: str | os.PathLike[str],
    *,
    subjects: Sequence[str] = (),
    oracles: Sequence[str] = (),
    corpus: Sequence[str | os.PathLike[str]] = (),
    profile: Profile = "standard",
    seed: int = 0,
    jobs: int = 1,
    fail_fast: bool = False,
    pattern: str | None = None,
    timeout_seconds: float = 10.0,
    accept_declined: Sequence[str] = (),
    progress: Progress = lambda label, done, total: None,
) -> Result:
    """Compare subjects and oracles, given as ENGINE strings, with the reference on `model`.

    With neither, every oracle that applies is used. `corpus` names files of your own text.
    `accept_declined` names the kinds of input that an engine may leave unanswered in a pass.
    `progress` is called with a label, the units done and their total. With `jobs` above 1, call
    this under `if __name__ == "__main__":`, as multiprocessing requires.
    """
    if profile not in PROFILES:
        raise UsageError(f"there is no profile {profile!r}; use {', '.join(PROFILES)}")
    own = Corpus([Path(path) for path in corpus])
    with opened(
        os.fspath(model),
        subjects,
        oracles,
        pattern=pattern,
        timeout_seconds=timeout_seconds,
        accept_declined=accept_declined,
    ) as runner:
        result = run(
            runner,
            profile=profile,
            seed=seed,
            jobs=jobs,
            fail_fast=fail_fast,
            more=own.units(),
            progress=progress,
        )
        if own.size:
            result = replace(result, facts=result.facts | {"corpus": f"{own.size:,} documents"})
        with suppress(KeyboardInterrupt):
            result = _second_opinions(runner, result) if subjects and not oracles else result
        return result
