"""Run `check`: give the runner a finite plan for one model."""

import os
from collections.abc import Collection, Generator, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, takewhile
from math import inf
from time import monotonic

from tokspec.corpus import Corpus
from tokspec.findings.outcomes import from_call
from tokspec.findings.results import faults
from tokspec.impl.errors import UsageError
from tokspec.loading import SpecialTokens
from tokspec.oracles.budget import (
    DEFAULT_TIMEOUT_SECONDS,
    UNLIMITED,
    Budget,
    BudgetSpent,
    RunEnded,
    until,
)
from tokspec.oracles.engine import Engine, EngineError
from tokspec.oracles.operations import CHAT_OPERATIONS, RENDER, Mode
from tokspec.oracles.operations import operations as every_operation
from tokspec.oracles.registry import chat_oracles, default_oracles, open_engine
from tokspec.properties.cases import ask, can_compare, explains
from tokspec.properties.chat_engine import ChatEngine
from tokspec.properties.diagnosis import growth
from tokspec.properties.inputs import sweeps
from tokspec.properties.inputs.by_yield import YieldOrder
from tokspec.properties.inputs.packing import PACK_SIZE
from tokspec.properties.inputs.sweeps.base import PROFILES, Batch, Profile
from tokspec.properties.model_context import ModelContext
from tokspec.reports.records import Finding, Result
from tokspec.runner import parallel
from tokspec.runner.budget import deadline_of
from tokspec.runner.engines import EngineSet
from tokspec.runner.gc_tuning import collecting_rarely
from tokspec.runner.job import FixedInputs, Job, Progress, SomeOperations, Work, no_progress
from tokspec.runner.result_builder import build_result
from tokspec.runner.runner import Runner

_TURNS_BEFORE_GROWTH = 400


def start(job: Job, budget: Budget = UNLIMITED, spent_seconds: float = 0.0) -> Runner:
    """Load the model and start the engines, or raise `BudgetSpent` if that takes all the time."""
    began = monotonic() - spent_seconds
    with until(deadline_of(began, budget.seconds)):
        engines = EngineSet.start(job, job.load())
    if not engines.engines:
        reasons = [*engines.left_out, *engines.absent.values()]
        raise UsageError(" ".join(["no oracle can check this model; name a --subject.", *reasons]))
    return Runner(engines, budget, began if budget.seconds < inf else None)


@collecting_rarely()
def run(
    runner: Runner,
    *,
    profile: Profile = "standard",
    seed: int = 0,
    jobs: int = 1,
    fail_fast: bool = False,
    without: Collection[str] = (),
    operations: frozenset[str] = frozenset(),
    more: Iterable[Work] = (),
    progress: Progress = no_progress,
) -> Result:
    """Run the profile's sweeps and `more`. Ctrl-C gives what was found so far, marked partial.

    `without` names sweeps to leave out. If there are `operations`, no others are compared.
    """
    can = runner.engine_set.can & (operations or runner.engine_set.can)
    units = sweeps.plan(runner.context, profile, seed, without, can)
    planned = _planned(can, units)
    # A user's own text is what they care about most, so it follows the first few sweeps.
    works: Iterable[Work] = chain(units[:3], more := map(runner.noting_corpus, more), units[3:])
    if runner.is_limited:
        order = YieldOrder(runner.context, profile, seed, runner.offered)
        if any(engine.info.server for engine in runner.engines.values()):
            order = replace(order, largest_pack=PACK_SIZE)
        works = chain(_one_of_each(planned), order.turns(can, without, more), works)
    if operations:
        works = (SomeOperations(work, operations) for work in works)
    facts = {"profile": profile, "seed": str(seed)}
    growth_at = _TURNS_BEFORE_GROWTH if runner.is_limited else 3
    try:
        with closing(_run_each(runner, works, jobs)) as sources:
            for done, source in enumerate(sources, 1):
                compared = sum(map(len, runner.totals.inputs.values()))
                share = (runner.share_spent, 1) if runner.is_limited else None
                progress(
                    f"{compared:,} inputs, {source}", *share or (done, max(len(units), done + 1))
                )
                is_over = fail_fast and runner.has_fault
                if done == growth_at and "growth" not in without and not is_over:
                    runner.measure_growth(growth.LONGEST_TIMED[profile])
                if fail_fast and runner.has_fault:
                    return runner.result(facts, "--fail-fast stopped the run at its first fault.")
        return runner.result(facts, *runner.unasked(planned))
    except KeyboardInterrupt:
        return runner.result(facts, partial=True)


def _planned(can: Collection[str], units: Iterable[sweeps.Unit]) -> list[str]:
    """Return the operations for which a plan has inputs."""
    drawn = [sweeps.SWEEPS[name] for name in {unit.sweep for unit in units}]
    unused = {one.needs for one in sweeps.SWEEPS.values()} - {one.needs for one in drawn}
    kinds = {one.of_chats for one in drawn}
    offered = (op for op in every_operation() if op in can and op not in unused)
    return [op for op in offered if (op in CHAT_OPERATIONS) in kinds]


def _one_of_each(planned: Sequence[str]) -> list[Work]:
    """Return a plain input for each operation, so that a small budget reaches them all."""
    modes = dict.fromkeys(Mode(Mode(op).operation.counts or op) for op in planned)
    batches = [Batch(["Hello world"], (mode,)) for mode in modes]
    return [FixedInputs("everyday text", batches)] if len(modes) > 1 else []


def _run_each(runner: Runner, works: Iterable[Work], jobs: int) -> Generator[str, None, None]:
    """Yield the source of each unit once it is done. A budget is kept in one process."""
    if jobs == 1 or runner.is_limited:
        for work in takewhile(lambda _: runner.active, works):
            runner.run(work)
            yield work.sweep
        return
    with closing(parallel.comparisons(runner, works, jobs - 1)) as comparisons:
        for comparison in comparisons:
            runner.take(comparison)
            yield comparison.source


def _second_opinions(runner: Runner, result: Result) -> Result:
    """Add to each fault whether an oracle agrees with the reference."""
    context = runner.context
    seconds, findings = runner.engine_set.job.timeout_seconds, result.findings
    for choose, on_chats in ((default_oracles, False), (chat_oracles, True)):
        calls = (one.call for one in faults(findings) if one.actual and one.call)
        if any((call.chat is not None) == on_chats for call in calls):
            for spec in choose(context.definition)[0][:1]:
                with suppress(EngineError):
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
    whole = Mode(mode.operation.counts or mode.op, **mode.options)
    case = ask(oracle, RENDER if mode.takes_chat else whole, input)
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
    corpus_column: str | Sequence[str] = (),
    profile: Profile = "standard",
    seed: int = 0,
    jobs: int = 1,
    fail_fast: bool = False,
    pattern: str | None = None,
    special_tokens: SpecialTokens = None,
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
    accept_declined: Sequence[str] = (),
    chat_template: str | os.PathLike[str] | None = None,
    max_inputs: int | None = None,
    budget_seconds: float | None = None,
    served_model: str | None = None,
    risky_inputs: bool = False,
    unicode_version: str | None = None,
    progress: Progress = no_progress,
    spent_seconds: float = 0.0,
) -> Result:
    """Compare subjects and oracles, given as ENGINE strings, with the reference on `model`.

    With neither, every oracle that applies is used. `corpus` names files of your own text,
    and `corpus_column` the column or columns that hold it, in place of `text`.
    `accept_declined` names the kinds of input that an engine may leave unanswered in a pass.
    `chat_template`, a file or Jinja source, takes the place of the model's own.
    `max_inputs`, for each engine, and `budget_seconds` bound the run; one that spends them passes.
    `spent_seconds` of that time are counted as gone before the call.
    `served_model` picks one of a server's models; `risky_inputs` also sends what could end it.
    `unicode_version` pins every Unicode table, so that a subject with another has a fault.
    `progress` is called with a label, the units done and their total.
    """
    if profile not in PROFILES:
        raise UsageError(f"there is no profile {profile!r}; use {', '.join(PROFILES)}")
    budget = Budget.of(budget_seconds, max_inputs)
    own = Corpus(corpus, corpus_column)
    job = Job.of(
        os.fspath(model),
        subjects,
        oracles,
        pattern=pattern,
        special_tokens=special_tokens,
        timeout_seconds=timeout_seconds,
        accept_declined=accept_declined,
        chat_template=chat_template,
        served_model=served_model,
        risky_inputs=risky_inputs,
        unicode_version=unicode_version,
    )
    try:
        runner = start(job, budget, spent_seconds)
    except BudgetSpent:
        reason = (
            f"The budget of {budget.seconds:g} s ended before {job.model} was loaded and its "
            "engines had started; give a larger one."
        )
        return build_result("check", seconds=budget.seconds, why_incomplete=[reason])
    with closing(runner):
        result = run(
            runner,
            profile=profile,
            seed=seed,
            jobs=jobs,
            fail_fast=fail_fast,
            more=own.units(as_chats=runner.engine_set.takes_chats),
            progress=progress,
        )
        result = own.noted_in(result, as_chats=runner.engine_set.takes_chats)
        if subjects and not oracles:
            note = "The reference against an oracle, except on the inputs of faults; add --oracle"
            result = replace(result, not_checked=(*result.not_checked, f"{note} for that."))
            with suppress(KeyboardInterrupt, RunEnded), until(runner.deadline):
                result = result if result.partial else _second_opinions(runner, result)
        return result
