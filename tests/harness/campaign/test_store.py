"""The store's format, and merging."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from support.campaigns import MODEL, TEXTS, night, rows, statuses, stored
from tokspec.campaign import merging, store
from tokspec.campaign.history import nights_of
from tokspec.campaign.input_sources import Shard
from tokspec.campaign.records import CachedDiagnosis, CorpusEntry, Run
from tokspec.campaign.store import StoreError
from tokspec.runner.job import Job

pytestmark = pytest.mark.slow

FILE = Path("store", store.FILE_NAME)


def build(script):
    FILE.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(FILE)) as connection:
        connection.executescript(script)


def frozen():
    build(Path(__file__).with_name("store-1.sql").read_text())


def test_a_store_of_schema_1_is_read_and_carried_on():
    frozen()
    before = stored()
    assert statuses(before) == {"q7": "still failing", "\0": "fixed"}
    assert [(one.cases, one.open_faults, one.fixed) for one in before.nights] == [
        (3, 2, 0),
        (3, 1, 1),
    ]
    assert before.models[0].coverage.shares["tokens"].reached > 0
    after = night("nul")
    now = {one.text: one.status for one in after.findings if one.severity == "fault"}
    assert now == {"q7": "fixed", "\0": "back again"}
    assert after.nights[:2] == before.nights


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: build("PRAGMA user_version = 2"), "has schema 2.*upgrade tokspec"),
        (lambda: build("PRAGMA application_id = 7"), "another program's database"),
        (lambda: build("UPDATE findings SET record = '[]'"), "is damaged"),
        (lambda: FILE.write_bytes(FILE.read_bytes()[:5000]), "is damaged"),
        (lambda: FILE.write_text("not a database at all, but notes"), "is damaged"),
    ],
)
def test_a_store_that_cannot_be_read_is_refused_and_left_alone(spoil, message):
    frozen()
    spoil()
    content = FILE.read_bytes()
    for use in (stored, lambda: merging.merge([Path("store")], Path("other")) and stored("other")):
        with pytest.raises(StoreError, match=message):
            use()
    assert FILE.read_bytes() == content


def test_a_store_whose_campaign_was_killed_at_birth_is_no_pass():
    build("")
    assert stored().verdict == "inconclusive"


def test_any_text_survives_the_store():
    entry = CorpusEntry("\0'); DROP TABLE corpus; --\ud800\x1b[2J", (1,))
    with store.writing(Path("a ?#% folder")) as opened:
        opened.put_corpus("m", [entry, entry])
        assert opened.corpus("m") == [entry]


def test_a_night_is_each_shard_once_with_the_runs_that_it_took():
    def run(hour, shard, finished=True):
        started = f"2030-01-{1 + hour // 24:02}T{hour % 24:02}:00:00+00:00"
        return Run(str(hour), started, 0, "", shard, 2, finished=finished)

    runs = [run(0, 1), run(1, 2, False), run(2, 2), run(3, 1), run(24, 2, False), run(48, 2)]
    assert [[one.id for one in night] for night in nights_of(runs)] == [
        ["0", "1", "2"],
        ["3"],
        ["24"],
        ["48"],
    ]


def test_shards_merge_into_one_night_in_any_order_and_any_number_of_times():
    groups = [TEXTS[:2], TEXTS[2:], ["also\0here"], ["more"]]
    shards = [Path("one"), Path("two")]
    parts = [
        night("nul odd", groups=groups, folder=folder, shard=Shard(index, 2))
        for index, folder in enumerate(shards, 1)
    ]
    assert [len(part.findings) for part in parts] == [1, 1]
    assert "other shards" in stored("one").not_checked[0]
    merging.merge(shards, Path("store"))
    merging.merge([*shards[::-1], *shards, Path("store")], Path("again"))
    merging.merge([Path("again"), Path("store")], Path("store"))
    whole = stored()
    assert whole == stored("again")
    assert statuses(whole) == {"\0": "new", "q7": "new"}
    assert (whole.cases, len(whole.nights)) == (5, 1)
    assert sorted(one.count for one in whole.findings) == [1, 2]
    reached = [r.models[0].coverage.shares["tokens"].reached for r in (*parts, whole)]
    assert max(reached[:2]) < reached[2] <= sum(reached[:2])
    assert {shard for (shard,) in rows("SELECT shard FROM positions")} == {"1/2", "2/2"}

    # The next night starts from the merged store. One shard's "fixed" does not outvote the other.
    for index, (folder, bugs) in enumerate(zip(shards, ("odd", ""), strict=True), 1):
        shutil.copy(FILE, folder)
        night(bugs, groups=[["a"], ["b"]], folder=folder, shard=Shard(index, 2))
    merging.merge(shards, Path("store"))
    assert statuses(stored()) == {"\0": "fixed", "q7": "still failing"}
    assert replace(stored().nights[0], coverage={}) == replace(whole.nights[0], coverage={})


def test_a_missing_shard_rules_out_a_pass_for_the_night_but_not_for_the_shard():
    targets = [Job.of(MODEL, (f"model:{MODEL}",))]
    assert night(groups=[["a"], ["b"]], targets=targets, shard=Shard(2, 2)).verdict == "pass"
    assert stored().verdict == "inconclusive"


def test_a_merge_with_a_wrong_name_makes_nothing():
    frozen()
    with pytest.raises(StoreError, match="there is no store in nowhere"):
        merging.merge([Path("store"), Path("nowhere")], Path("merged"))
    assert not Path("merged").exists()


def test_the_keys_of_the_released_diagnoses_are_still_their_keys():
    frozen()
    with store.reading(FILE) as opened:
        stored = opened.rows("SELECT key, record FROM lessons")
        found = [(key, opened.parse(CachedDiagnosis, record)) for key, record in stored]
    assert any(cached.kind == "dead end" for _, cached in found)
    assert all(key == cached.key for key, cached in found)
