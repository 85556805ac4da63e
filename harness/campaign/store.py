"""The SQLite file in which a campaign keeps all that it has. docs/campaigns.md has its format."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from tokspec import outputs
from tokspec.campaign.records import (
    CachedDiagnosis,
    CorpusEntry,
    ModelRun,
    Position,
    Run,
    State,
    StoredFinding,
)
from tokspec.impl.errors import TokspecError
from tokspec.reports import storage
from tokspec.reports.records import ModelInfo
from tokspec.runner.coverage import CoverageBits

FILE_NAME = "campaign.sqlite"
SCHEMA = 1
APPLICATION_ID = int.from_bytes(b"tksp")
TABLES = {
    "runs": "id TEXT, record TEXT, PRIMARY KEY (id)",
    "visits": "run TEXT, model TEXT, record TEXT, PRIMARY KEY (run, model)",
    "findings": "id TEXT, model TEXT, run TEXT, record TEXT, PRIMARY KEY (id)",
    "sightings": "finding TEXT, run TEXT, state TEXT, count INTEGER, PRIMARY KEY (finding, run)",
    "lessons": "model TEXT, key TEXT, record TEXT, PRIMARY KEY (model, key)",
    "positions": "model TEXT, shard TEXT, source TEXT, record TEXT, "
    "PRIMARY KEY (model, shard, source)",
    "corpus": "model TEXT, record TEXT, PRIMARY KEY (model, record)",
    "reached": "model TEXT, record TEXT, PRIMARY KEY (model)",
}
_BUSY_SECONDS = 60
_Record = TypeVar("_Record")


class StoreError(TokspecError):
    """A store cannot be read or written."""


def _to_json(record: object) -> str:
    """It is pure ASCII, so no NUL or lone surrogate in a user's text ever reaches SQLite."""
    return json.dumps(storage.dump(record), separators=(",", ":"))


class Store:
    """An open campaign database, with a method for each kind of record."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self.path, self._connection = path, connection

    def rows(self, query: str, *values: object) -> list[Any]:
        return self._connection.execute(query, values).fetchall()

    def put(self, table: str, *values: object, replace: bool = True) -> None:
        marks = ", ".join("?" * len(values))
        verb = "REPLACE" if replace else "IGNORE"
        self.rows(f"INSERT OR {verb} INTO {table} VALUES ({marks})", *values)

    def parse(self, kind: type[_Record], text: str) -> _Record:
        try:
            return storage.parse(kind, json.loads(text))
        except (ValueError, TypeError) as error:
            raise _damaged(self.path, error) from None

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """Make the block all or nothing; for a reader, one moment of a running campaign."""
        try:
            self.rows("BEGIN IMMEDIATE" if write else "BEGIN")
            yield
            self.rows("COMMIT")
        finally:
            self._connection.rollback()

    def runs(self) -> list[Run]:
        runs = (self.parse(Run, record) for (record,) in self.rows("SELECT record FROM runs"))
        return sorted(runs, key=lambda run: (run.started, run.id))

    def put_run(self, run: Run) -> None:
        self.put("runs", run.id, _to_json(run))

    def model_runs(self, run: str) -> dict[str, ModelRun]:
        rows = self.rows("SELECT model, record FROM visits WHERE run = ? ORDER BY model", run)
        return {model: self.parse(ModelRun, record) for model, record in rows}

    def hashes(self) -> dict[str, set[str]]:
        """Return, for each MODEL argument, the models that it has ever named."""
        found: dict[str, set[str]] = {}
        argument = "json_extract(record, '$.model.argument')"
        for model, record in self.rows(f"SELECT model, record FROM visits GROUP BY 1, {argument}"):
            found.setdefault(self.parse(ModelRun, record).model.argument, set()).add(model)
        return found

    def last_model_run(self, model: str) -> ModelRun | None:
        rows = self.rows(
            "SELECT record FROM visits WHERE model = ? ORDER BY rowid DESC LIMIT 1", model
        )
        return self.parse(ModelRun, rows[0][0]) if rows else None

    def inherit(self, model: ModelInfo) -> None:
        """Give a model what was kept of its file under another key.

        That is its own key before a template or a setting changed, or the file's hash in a record
        that has no identity.
        """
        earlier = self.rows(
            "SELECT model FROM visits WHERE json_extract(record, '$.model.sha256') = ?1 "
            "AND (json_extract(record, '$.model.argument') = ?2 "
            "OR json_extract(record, '$.model.identity') IS NULL) ORDER BY rowid DESC LIMIT 1",
            model.sha256,
            model.argument,
        )
        if not earlier or (old := earlier[0][0]) == model.identity:
            return
        self.rows("UPDATE findings SET model = ? WHERE model = ?", model.identity, old)
        for table in ("lessons", "positions", "corpus", "reached"):
            for _, *rest in self.rows(f"SELECT * FROM {table} WHERE model = ? ORDER BY rowid", old):
                self.put(table, model.identity, *rest, replace=False)

    def put_model_run(self, run: str, model: str, model_run: ModelRun) -> None:
        self.put("visits", run, model, _to_json(model_run))

    def findings(self, model: str | None = None) -> list[tuple[str, StoredFinding]]:
        rows = self.rows("SELECT model, record FROM findings WHERE ?1 IS NULL OR model = ?1", model)
        return [(model, self.parse(StoredFinding, record)) for model, record in rows]

    def put_finding(self, run: str, model: str, stored: StoredFinding) -> None:
        self.put("findings", stored.finding.id, model, run, _to_json(stored))

    def put_state(self, run: str, finding: str, state: State, count: int) -> None:
        self.rows(
            "INSERT INTO sightings SELECT id, ?2, ?3, ?4 FROM findings WHERE id = ?1 "
            "ON CONFLICT (finding, run) DO UPDATE SET state = ?3, count = count + ?4",
            finding,
            run,
            state,
            count,
        )

    def cached_diagnoses(self, model: str) -> list[CachedDiagnosis]:
        rows = self.rows("SELECT record FROM lessons WHERE model = ? ORDER BY rowid", model)
        return [self.parse(CachedDiagnosis, record) for (record,) in rows]

    def put_cached(self, model: str, cached: CachedDiagnosis) -> None:
        self.put("lessons", model, cached.key, _to_json(cached))

    def drop_cached(self, model: str, key: str) -> None:
        self.rows("DELETE FROM lessons WHERE model = ? AND key = ?", model, key)

    def positions(self, model: str, shard: str) -> dict[str, Position]:
        query = "SELECT source, record FROM positions WHERE model = ? AND shard = ?"
        return {source: self.parse(Position, at) for source, at in self.rows(query, model, shard)}

    def put_position(self, model: str, shard: str, source: str, position: Position) -> None:
        self.put("positions", model, shard, source, _to_json(position))

    def corpus(self, model: str) -> list[CorpusEntry]:
        rows = self.rows("SELECT record FROM corpus WHERE model = ? ORDER BY record", model)
        return [self.parse(CorpusEntry, record) for (record,) in rows]

    def corpus_size(self, model: str | None = None) -> int:
        return int(
            self.rows("SELECT count(*) FROM corpus WHERE ?1 IS NULL OR model = ?1", model)[0][0]
        )

    def put_corpus(self, model: str, entries: Iterable[CorpusEntry], *, only: bool = False) -> None:
        if only:
            self.rows("DELETE FROM corpus WHERE model = ?", model)
        for entry in entries:
            self.put("corpus", model, _to_json(entry), replace=False)

    def reached(self, model: str) -> CoverageBits:
        rows = self.rows("SELECT record FROM reached WHERE model = ?", model)
        try:
            return CoverageBits.from_json(rows[0][0]) if rows else CoverageBits()
        except (ValueError, TypeError, KeyError, zlib.error) as error:
            raise _damaged(self.path, error) from None

    def put_reached(self, model: str, reached: CoverageBits) -> None:
        self.put("reached", model, reached.to_json())


def _damaged(path: Path, error: object) -> StoreError:
    return StoreError(
        f"{path} is damaged, or is not a store ({error}); restore a copy, or name another folder"
    )


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise StoreError(
                f"cannot write {path} ({error}); what was found until now is in it, so make room "
                "on the disk and run the same command again"
            ) from None
        if name.startswith(("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")):
            raise StoreError(
                f"cannot use {path} ({error}); check its permissions, and that nothing holds it"
            ) from None
        raise _damaged(path, error) from None


def _connect(
    path: Path, mode: str, seconds: float = _BUSY_SECONDS
) -> "closing[sqlite3.Connection]":
    address = f"{path.absolute().as_uri()}?mode={mode}"
    return closing(sqlite3.connect(address, uri=True, timeout=seconds, isolation_level=None))


def _is_blank(store: Store) -> bool:
    """Say whether nothing was ever committed, and refuse what this tokspec must not touch."""
    (owner,), (schema,) = (
        store.rows(f"PRAGMA {key}")[0] for key in ("application_id", "user_version")
    )
    if not owner and not store.rows("SELECT 1 FROM sqlite_master"):
        return True
    if owner != APPLICATION_ID:
        raise _damaged(store.path, "it is another program's database")
    if schema > SCHEMA:
        raise StoreError(
            f"{store.path} has schema {schema}, and this tokspec reads up to {SCHEMA}; "
            "upgrade tokspec"
        )
    return False


def _create(store: Store) -> None:
    with store.transaction():
        for table, columns in TABLES.items():
            store.rows(f"CREATE TABLE {table} ({columns})")
        store.rows(f"PRAGMA application_id = {APPLICATION_ID}")
        store.rows(f"PRAGMA user_version = {SCHEMA}")


def is_database(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def file_of(place: Path) -> Path:
    return place if place.is_file() else place / FILE_NAME


@contextmanager
def reading(place: Path) -> Iterator[Store]:
    """Open a store's folder or file, even while a campaign writes to it."""
    path = file_of(place)
    if not path.is_file():
        raise StoreError(f"there is no store in {place}; name the folder given to `fuzz --store`")
    # Not read-only: after a kill, the first to open the file has a journal to roll back.
    with _explained(path), ExitStack() as stack:
        store = Store(path, stack.enter_context(_connect(path, "rw")))
        if _is_blank(store):
            store = Store(path, stack.enter_context(_connect(path, "memory")))
            _create(store)
        with store.transaction(write=False):
            yield store


@contextmanager
def writing(folder: Path) -> Iterator[Store]:
    """Open or create a store, and keep every other writer out until the block ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(
            f"cannot keep a store in {folder}: {error.strerror}; name a folder"
        ) from None
    path = folder / FILE_NAME
    if not is_database(path):  # a link may lead to a store, but none is made through it
        outputs.inside(folder, FILE_NAME)
    # SQLite's own lock works on every system, and ends with the process however that ends.
    with _explained(path), _connect(outputs.inside(folder, "lock"), "rwc", 1) as lock:
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise
            raise StoreError(
                f"another campaign is using {folder}; wait for it to end, or give this one its "
                "own --store and `tokspec merge` the two afterwards"
            ) from None
        with _connect(path, "rwc") as connection:
            store = Store(path, connection)
            if _is_blank(store):
                _create(store)
            yield store
