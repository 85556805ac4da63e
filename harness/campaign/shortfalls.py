"""Say what a run left unchecked: gaps, which a pass can have, and doubts, which it cannot."""

from collections.abc import Collection, Iterator, Sequence

from tokspec.campaign.course import Course, Setting, Ticket
from tokspec.campaign.kept import GENERATED, Filed
from tokspec.campaign.sources import CORPUS
from tokspec.reports import evidence, wording

_NAMES_SHOWN = 3


def of(courses: Sequence[Course], *, had_workers: bool) -> tuple[list[str], list[str]]:
    """Return the gaps and the doubts."""
    if not had_workers:
        return [], ["Anything: no worker was there; start one with `dask worker ADDRESS`."]
    gaps: dict[str, list[str]] = {}
    doubts: dict[str, list[str]] = {}
    models = [course for course in courses if course.target.model != GENERATED]
    seated = {one.spec for course in models if course.visit for one in course.visit.engines}
    for course in models:
        for spec, reason in course.absent.items():
            # An oracle is for the models that it can read. A subject that refuses one has changed.
            needed = spec in course.target.subjects or spec in {*course.target.oracles} - seated
            (doubts if needed else gaps).setdefault(f"{reason}.", []).append(course.name)
        for found, sentences in ((gaps, _gaps(course)), (doubts, _doubts(course))):
            for sentence in sentences:
                found.setdefault(sentence, []).append(course.name)
    unused = any(one.target.model == GENERATED and not one.cases for one in courses)
    idle = ["Generated tokenizers: time ran out, or no engine reads their formats itself."] * unused
    all_gaps, all_doubts = _by_model(gaps, len(models)) + idle, _by_model(doubts, len(models))
    for course in courses:
        if course.target.model == GENERATED and course.target.subjects:
            for sentence, rules_out_pass in _on_generated(course):
                (all_doubts if rules_out_pass else all_gaps).append(
                    f"Generated tokenizers: {sentence}"
                )
    return all_gaps, all_doubts


def _on_generated(course: Course) -> Iterator[tuple[str, bool]]:
    """Yield what subjects left unchecked, and whether that rules out a pass."""
    started = {one.spec for one in course.visit.engines} if course.visit else set()
    for spec in course.target.subjects:
        if spec in course.absent:
            how_many = "some" if spec in started else "any"
            yield f"a subject did not load {how_many}; {course.absent[spec]}.", spec not in started
    for name, unanswered in course.unanswered.items():
        yield from ((reason, True) for reason in unanswered.why_incomplete(name))


def _by_model(sentences: dict[str, list[str]], models: int) -> list[str]:
    def where(names: list[str]) -> str:
        more = f" and {len(names) - _NAMES_SHOWN:,} more" * (len(names) > _NAMES_SHOWN)
        return "" if len(names) == models else f"{', '.join(names[:_NAMES_SHOWN])}{more}: "

    return [where(names) + sentence for sentence, names in sentences.items()]


def _gaps(course: Course) -> Iterator[str]:
    yield from course.gaps
    for name, unanswered in course.unanswered.items():
        yield from unanswered.not_checked(name)
    if course.cases and course.is_behind:
        yield "The rest of the quick pass over every sweep; the next run goes on with it."
    if any(source.name == CORPUS and source.has_work for source in course.sources):
        yield "The rest of your corpus; the next run goes on with it."


def _doubts(course: Course) -> Iterator[str]:
    if course.stage == "failed":
        if course.visit and not course.visit.engines:
            yield "No engine could take this model."
    elif not course.cases:
        yield "Time ran out before anything was compared; give a longer --for."
    elif any(source.owes_answers for source in course.sources):
        yield "Time ran out before the inputs that an earlier run left unanswered were asked again."
    for name, unanswered in course.unanswered.items():
        yield from unanswered.why_incomplete(name)
    for engine in course.visit.engines if course.visit and course.cases else ():
        counts = course.counts.get(engine.name)
        if not counts or not counts["agreed"] + counts["diverged"]:
            yield f"{engine.name} answered nothing."


def of_task(course: Course, ticket: Ticket) -> list[str]:
    """Return the doubts that a task leaves by not having ended."""
    if ticket.suspects:
        lesson = ticket.suspects[-1][0]
        return [
            f"{course.name}: time ran out while a disagreement of {lesson.engine} was being "
            f"diagnosed, on {evidence.call_text(lesson.witness)[:120]}; the next run starts "
            "with it."
        ]
    if ticket.stalled:
        return [
            f"{course.name}: time ran out while an engine was not answering ({ticket.label}); the "
            "next run asks it again."
        ]
    return []


def stale(courses: Sequence[Course], setting: Setting) -> set[str]:
    """Return the ids of stored findings on models and engines that tonight's matrix lacks."""
    ours = {filed.finding.id for course in courses for filed in _within(course, setting)}
    everything = setting.store.rows("SELECT id FROM findings WHERE run != ?", setting.run.id)
    return {id for (id,) in everything} - ours


def _within(course: Course, setting: Setting) -> Iterator[Filed]:
    keys = {course.key, *setting.hashes.get(course.target.model, ())}
    generated = course.target.model == GENERATED
    engines = course.visit.engines if course.visit else ()
    names = {"", *(one.name for one in engines)}
    specs = {*course.target.subjects, *course.target.oracles, *course.absent}
    specs |= {one.spec for one in engines}
    # Until its engines have started, nobody knows which findings are about them.
    unknown = not course.visit or (generated and course.target.default_oracles)
    for key in {GENERATED} if generated else keys:
        for _, filed in setting.store.findings(key):
            if unknown or filed.finding.engine in names or filed.spec in specs:
                yield filed


def on_stale(ids: Collection[str], setting: Setting) -> list[str]:
    if not (count := sum(map(setting.history.was_open, ids))):
        return []
    return [
        f"{wording.counted(count, 'stored finding')} on models or engines that this run did not "
        "have; `tokspec report` shows all that a store holds."
    ]
