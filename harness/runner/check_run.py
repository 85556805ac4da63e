"""Run `check`: give the runner a finite plan for one model."""

import os
from collections.abc import Collection, Generator, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from tokspec.corpus import Corpus
from tokspec.findings.outcomes import from_call
from tokspec.findings.results import faults
from tokspec.impl.errors import UsageError
from tokspec.oracles.engine import BudgetSpent, Engine, EngineError
from tokspec.oracles.operations import RENDER
from tokspec.oracles.registry import chat_oracles, default_oracles, open_engine
from tokspec.properties.cases import ask, can_compare, explains
from tokspec.properties.chat_engine import ChatEngine
from tokspec.properties.diagnosis import growth
from tokspec.properties.inputs import sweeps
from tokspec.properties.inputs.sweeps.base import PROFILES, Profile
from tokspec.properties.model_context import ModelContext
from tokspec.reports.records import Finding, Result
from tokspec.runner import parallel
from tokspec.runner.budget import UNLIMITED
from tokspec.runner.engines import EngineSet
from tokspec.runner.gc_tuning import collecting_rarely
from tokspec.runner.job import Job, Progress, Work
from tokspec.runner.runner import Runner


def start(job: Job) -> Runner:
    """Load the model and start the engines."""
    engines = EngineSet.start(job, job.load())
    if not engines.engines:
        reasons = [*engines.left_out, *engines.absent.values()]
        raise UsageError(" ".join(["no oracle can check this model; name a --subject.", *reasons]))
    return Runner(engines)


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
    units = sweeps.plan(runner.context, profile, seed, without, runner.engine_set.can)
    # A user's own text is what they care about most, so it follows the first few sweeps.
    works = chain(units[:3], more, units[3:])
    facts = {"profile": profile, "seed": str(seed)}
    try:
        with closing(_run_each(runner, works, jobs)) as sources:
            for done, source in enumerate(sources, 1):
                compared = sum(map(len, runner.totals.inputs.values()))
                progress(f"{compared:,} inputs, {source}", done, max(len(units), done + 1))
                if done == 3 and "growth" not in without and not (fail_fast and runner.has_fault):
                    runner.measure_growth(growth.LONGEST_TIMED[profile])
                if fail_fast and runner.has_fault:
                    return runner.result(facts, "--fail-fast stopped the run at its first fault.")
        return runner.result(facts)
    except BudgetSpent as reason:
        return runner.result(facts, str(reason), ask=False)
    except KeyboardInterrupt:
        return runner.result(facts, partial=True)


def _run_each(runner: Runner, works: Iterable[Work], jobs: int) -> Generator[str, None, None]:
    """Yield the source of each unit once it is done. A budget is kept in one process."""
    if jobs == 1 or runner.budget != UNLIMITED:
        for work in works:
            runner.run(work)
            yield work.sweep
        return
    with closing(parallel.comparisons(runner, works, jobs - 1)) as comparisons:
        for comparison in comparisons:
            runner.take(comparison)
            yield comparison.source


def _second_opinions(runner: Runner, result: Result) -> Result:
    """Put each fault to an oracle, so that no subject is accused on the reference's word alone."""
    context = runner.context
    note = "The reference against an oracle, except on the inputs of faults; add --oracle for that."
    result = replace(result, not_checked=(*result.not_checked, note))
    if result.partial:
        return result
    seconds, findings = runner.engine_set.job.timeout_seconds, result.findings
    for choose, on_chats in ((default_oracles, False), (chat_oracles, True)):
        calls = (one.call for one in faults(findings) if one.actual and one.call)
        if any((call.chat is not None) == on_chats for call in calls):
            with suppress(IndexError, EngineError):
                spec = choose(context.definition)[0][0]
                oracle = open_engine(spec, context.definition, timeout_seconds=seconds)
                with closing(ChatEngine(context, oracle)) as engine:
                    findings = tuple(_confirmed(context, engine, one) for one in findings)
    return replace(result, findings=findings)


def _confirmed(context: ModelContext, oracle: Engine, finding: Finding) -> Finding:
    if finding.severity != "fault" or not finding.call or len(finding.text or "") > 20_000:
        return finding
    mode, input = from_call(finding.call)
    if mode.takes_chat and "encode" in oracle.info.can:
        return finding
    case = ask(oracle, RENDER if mode.takes_chat else mode, input)
    if not finding.engine or not can_compare([], case.actual):
        return finding
    who = f"The oracle {oracle.info.name} {oracle.info.version}"
    agrees = "gives" if explains(context.reference, case) else "does not give"
    what = "prompt" if mode.takes_chat else "answer"
    return replace(finding, summary=f"{finding.summary} {who} {agrees} the reference's {what}.")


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
    chat_template: str | os.PathLike[str] | None = None,
    progress: Progress = lambda label, done, total: None,
) -> Result:
    """Compare subjects and oracles, given as ENGINE strings, with the reference on `model`.

    With neither, every oracle that applies is used. `corpus` names files of your own text.
    `accept_declined` names the kinds of input that an engine may leave unanswered in a pass.
    `chat_template`, a file or Jinja source, takes the place of the model's own.
    `progress` is called with a label, the units done and their total.
    """
    if profile not in PROFILES:
        raise UsageError(f"there is no profile {profile!r}; use {', '.join(PROFILES)}")
    own = Corpus([Path(path) for path in corpus])
    job = Job.of(
        os.fspath(model),
        subjects,
        oracles,
        pattern=pattern,
        timeout_seconds=timeout_seconds,
        accept_declined=accept_declined,
        chat_template=chat_template,
    )
    with closing(start(job)) as runner:
        result = run(
            runner,
            profile=profile,
            seed=seed,
            jobs=jobs,
            fail_fast=fail_fast,
            more=own.units(as_chats=runner.engine_set.takes_chats),
            progress=progress,
        )
        if own.size:
            result = replace(result, facts=result.facts | {"corpus": f"{own.size:,} documents"})
        with suppress(KeyboardInterrupt):
            result = _second_opinions(runner, result) if subjects and not oracles else result
        return result
