"""Say what a run left unchecked: gaps, which a pass can have, and reasons why it is incomplete."""

from collections.abc import Collection, Iterator, Sequence

from tokspec.campaign.input_sources import CORPUS
from tokspec.campaign.model_schedule import ModelSchedule, PendingTask, SharedState
from tokspec.campaign.records import GENERATED, StoredFinding
from tokspec.reports import evidence
from tokspec.spec.plurals import counted

_NAMES_SHOWN = 3


def of(schedules: Sequence[ModelSchedule], *, had_workers: bool) -> tuple[list[str], list[str]]:
    """Return the gaps, and the reasons why the run is incomplete."""
    if not had_workers:
        return [], ["Anything: no worker was there; start one with `dask worker ADDRESS`."]
    gaps: dict[str, list[str]] = {}
    reasons: dict[str, list[str]] = {}
    models = [schedule for schedule in schedules if schedule.job.model != GENERATED]
    started = {
        one.spec for schedule in models if schedule.model_run for one in schedule.model_run.engines
    }
    for schedule in models:
        job = schedule.job
        for spec, reason in schedule.absent.items():
            # An oracle is for the models that it can read. A subject that refuses one has changed.
            needed = spec in map(str, job.subjects) or spec in {*map(str, job.oracles)} - started
            (reasons if needed else gaps).setdefault(f"{reason}.", []).append(schedule.name)
        for found, sentences in ((gaps, _gaps(schedule)), (reasons, _reasons(schedule))):
            for sentence in sentences:
                found.setdefault(sentence, []).append(schedule.name)
    unused = any(one.job.model == GENERATED and not one.cases for one in schedules)
    idle = ["Generated tokenizers: time ran out, or no engine reads their formats itself."] * unused
    all_gaps, all_reasons = _by_model(gaps, len(models)) + idle, _by_model(reasons, len(models))
    for schedule in schedules:
        if schedule.job.model == GENERATED and schedule.job.subjects:
            for sentence, rules_out_pass in _on_generated(schedule):
                (all_reasons if rules_out_pass else all_gaps).append(
                    f"Generated tokenizers: {sentence}"
                )
    return all_gaps, all_reasons


def _on_generated(schedule: ModelSchedule) -> Iterator[tuple[str, bool]]:
    """Yield what subjects left unchecked, and whether that rules out a pass."""
    started = {one.spec for one in schedule.model_run.engines} if schedule.model_run else set()
    for spec in map(str, schedule.job.subjects):
        if spec in schedule.absent:
            how_many = "some" if spec in started else "any"
            yield (
                f"a subject did not load {how_many}; {schedule.absent[spec]}.",
                spec not in started,
            )
    for name, tally in schedule.tallies.items():
        yield from ((reason, True) for reason in tally.unanswered.why_incomplete(name))


def _by_model(sentences: dict[str, list[str]], models: int) -> list[str]:
    def where(names: list[str]) -> str:
        more = f" and {len(names) - _NAMES_SHOWN:,} more" * (len(names) > _NAMES_SHOWN)
        return "" if len(names) == models else f"{', '.join(names[:_NAMES_SHOWN])}{more}: "

    return [where(names) + sentence for sentence, names in sentences.items()]


def _gaps(schedule: ModelSchedule) -> Iterator[str]:
    yield from schedule.gaps
    for name, tally in schedule.tallies.items():
        yield from tally.unanswered.not_checked(name)
    if schedule.cases and schedule.is_behind:
        yield "The rest of the quick pass over every sweep; the next run goes on with it."
    if any(source.name == CORPUS and source.has_work for source in schedule.sources):
        yield "The rest of your corpus; the next run goes on with it."


def _reasons(schedule: ModelSchedule) -> Iterator[str]:
    if schedule.stage == "failed":
        if schedule.model_run and not schedule.model_run.engines:
            yield "No engine could take this model."
    elif not schedule.cases:
        yield "Time ran out before anything was compared; give a longer --for."
    elif any(source.has_unanswered_left for source in schedule.sources):
        yield "Time ran out before the inputs that an earlier run left unanswered were asked again."
    yield from schedule.why_incomplete
    for engine in schedule.model_run.engines if schedule.model_run else ():
        tally = schedule.tallies[engine.name]
        yield from (tally if schedule.cases else tally.unanswered).why_incomplete(engine.name)


def of_task(schedule: ModelSchedule, pending: PendingTask) -> list[str]:
    """Return the reasons why a task that did not end leaves the run incomplete."""
    if pending.suspects:
        cached = pending.suspects[-1][0]
        return [
            f"{schedule.name}: time ran out while a disagreement of {cached.engine} was being "
            f"diagnosed, on {evidence.call_text(cached.witness)[:120]}; the next run starts "
            "with it."
        ]
    if pending.stalled:
        return [
            f"{schedule.name}: time ran out while an engine was not answering ({pending.label}); "
            "the next run asks it again."
        ]
    return []


def stale(schedules: Sequence[ModelSchedule], shared: SharedState) -> set[str]:
    """Return the ids of stored findings on models and engines that tonight's matrix lacks."""
    ours = {stored.finding.id for schedule in schedules for stored in _within(schedule, shared)}
    everything = shared.store.rows("SELECT id FROM findings WHERE run != ?", shared.run.id)
    return {id for (id,) in everything} - ours


def _within(schedule: ModelSchedule, shared: SharedState) -> Iterator[StoredFinding]:
    keys = {schedule.key, *shared.hashes.get(schedule.job.model, ())}
    generated = schedule.job.model == GENERATED
    engines = schedule.model_run.engines if schedule.model_run else ()
    names = {"", *(one.name for one in engines)}
    specs = {*map(str, (*schedule.job.subjects, *schedule.job.oracles)), *schedule.absent}
    specs |= {one.spec for one in engines}
    # Until its engines have started, nobody knows which findings are about them.
    unknown = not schedule.model_run or (generated and schedule.job.default_oracles)
    for key in {GENERATED} if generated else keys:
        for _, stored in shared.store.findings(key):
            if unknown or stored.finding.engine in names or stored.spec in specs:
                yield stored


def on_stale(ids: Collection[str], shared: SharedState) -> list[str]:
    if not (count := sum(map(shared.history.was_open, ids))):
        return []
    return [
        f"{counted(count, 'stored finding')} on models or engines that this run did not "
        "have; `tokspec report` shows all that a store holds."
    ]
