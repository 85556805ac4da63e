"""Merge stores. It can be done in any order, and doing it again changes nothing."""

from collections.abc import Sequence
from pathlib import Path

from tokspec.campaign import mutation, store
from tokspec.campaign.records import Position, Run
from tokspec.campaign.store import Store


def merge(sources: Sequence[Path], into: Path) -> int:
    """Add each of `sources` to the store `into`, all or none; return how many runs it then has."""
    for source in sources:
        with store.reading(source):
            pass  # a wrong name is refused before anything is made
    with store.writing(into) as ours, ours.transaction():
        for source in sources:
            if not store.file_of(source).samefile(ours.path):
                with store.reading(source) as theirs:
                    _add(ours, theirs)
        return len(ours.runs())


def _progress(run: Run) -> tuple[bool, float]:
    return run.finished, run.seconds


def _add(ours: Store, theirs: Store) -> None:
    runs = {run.id: run for run in ours.runs()}
    # A store that was copied during a run has an earlier state of that run.
    newer = [r for r in theirs.runs() if r.id not in runs or _progress(r) > _progress(runs[r.id])]
    if not newer:
        return
    for run in newer:
        runs[run.id] = run
        ours.put_run(run)
        for table in ("visits", "sightings"):
            for row in theirs.rows(f"SELECT * FROM {table} WHERE run = ?", run.id):
                ours.put(table, *row)
    recorded = dict(ours.rows("SELECT id, run FROM findings"))
    for id, model, run, record in theirs.rows("SELECT id, model, run, record FROM findings"):
        later = id not in recorded or runs[run].started >= runs[recorded[id]].started
        ours.put("findings", id, model, run, record, replace=later)
    # A cached diagnosis that no longer holds is dropped by the next replay.
    for row in theirs.rows("SELECT * FROM lessons ORDER BY rowid"):
        ours.put("lessons", *row, replace=False)
    for model, shard, source, record in theirs.rows("SELECT * FROM positions"):
        position, own = theirs.parse(Position, record), ours.positions(model, shard).get(source)
        if own is None or position.updated > own.updated:
            ours.put_position(model, shard, source, position)
    for (model,) in theirs.rows("SELECT model FROM reached"):
        ours.put_reached(model, ours.reached(model) | theirs.reached(model))
        entries = mutation.trimmed([*ours.corpus(model), *theirs.corpus(model)])
        ours.put_corpus(model, entries, only=True)
