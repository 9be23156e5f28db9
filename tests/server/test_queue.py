"""The database and the order of the queue, without processes."""

import sqlite3
from contextlib import closing
from itertools import count

import pytest

from framein_engine.errors import BadInput
from framein_engine.settings import Settings
from framein_server.store.database import MIGRATIONS, Database
from framein_server.store.folders import JobFolders
from framein_server.store.queue import Queue
from framein_server.store.records import Order

numbers = count()


@pytest.fixture
def queue(tmp_path):
    with closing(Database(tmp_path / "jobs.sqlite")) as database:
        yield Queue(database, most_waiting=1000)


def add(queue, sender, awaits=()):
    texts = dict.fromkeys(["name", "prompt", "model", "digest", "reason", "user"], "")
    details = {"frames": 1, "lane": "quick", "idempotency_key": None, "settings": Settings(), "awaits": awaits}
    return queue.add(Order(id=f"job{next(numbers)}", sender=sender, **texts, **details))


def run_next(queue, meanwhile=lambda sender: None):
    order = queue.next_in_line("quick", [])
    with queue.changing(order.id, "queued") as job:
        job.start("worker")
    meanwhile(order.sender)
    with queue.changing(order.id, "running") as job:
        job.end("done")
    return order.sender


def test_senders_take_turns(queue):
    for sender in "aaaabbc":
        add(queue, sender)
    assert "".join(run_next(queue) for _ in range(7)) == "abcabaa"


def test_two_who_always_send_one_more_do_not_starve_a_third(queue):
    for sender in "aaaaabc":
        add(queue, sender)
    served = [run_next(queue, lambda sender: sender != "a" and add(queue, sender)) for _ in range(12)]
    assert "".join(served) == "abc" * 4


def test_neither_past_work_nor_cancelled_work_costs_a_turn(queue):
    for _ in range(5):
        add(queue, "a")
        run_next(queue)
    for sender in "bbb":
        add(queue, sender)
    for unwanted in [add(queue, "a") for _ in range(5)]:
        with queue.changing(unwanted, "queued") as job:
            job.end("cancelled")
    assert queue.status(add(queue, "a")).position == 2


def test_a_job_that_awaits_weights_lets_others_pass(queue):
    waiting, other = add(queue, "a", ["some/repo"]), add(queue, "a")
    assert queue.next_in_line("quick", ["some/repo"]).id == other
    assert queue.next_in_line("quick", []).id == waiting


def test_a_change_is_whole_or_nothing_and_an_ended_job_takes_none(queue):
    waiting = add(queue, "a")

    def fail_halfway():
        with queue.changing(waiting, "queued") as job:
            job.end("failed")
            raise KeyError

    with pytest.raises(KeyError):
        fail_halfway()
    assert (queue.status(waiting).state, queue.events(waiting, 0)) == ("queued", [])
    run_next(queue)
    with queue.changing(waiting, "done") as job:
        assert job is None


def test_migrations_run_once_keep_the_jobs_and_refuse_the_future(tmp_path):
    path, later = tmp_path / "jobs.sqlite", [*MIGRATIONS, "ALTER TABLE jobs ADD COLUMN stars DEFAULT 3"]
    with closing(Database(path)) as database:
        job = add(Queue(database, 1), "a")
    for _ in range(2):
        with closing(Database(path, later)) as database:
            assert [tuple(row) for row in database.read("SELECT id, stars FROM jobs")] == [(job, 3)]
    with pytest.raises(BadInput, match="newer framein"):
        Database(path)


def test_a_migration_that_fails_changes_nothing(tmp_path):
    path = tmp_path / "jobs.sqlite"
    with pytest.raises(BadInput, match="no such table"):
        Database(path, [*MIGRATIONS, "DROP TABLE events; DROP TABLE absent"])
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (len(MIGRATIONS),)
        assert database.execute("SELECT count(*) FROM events").fetchone() == (0,)


def test_a_start_sweeps_only_what_a_crash_left_in_transit(tmp_path):
    folders = JobFolders(tmp_path, listed=[])
    for name in ("accepted", "half-sent", "unknown"):
        folders[name].inputs.mkdir(parents=True)
    folders["accepted"].condemn()
    folders["half-sent"].condemn()
    for listed in (["accepted"], []):
        JobFolders(tmp_path, listed)
        assert {path.name for path in folders.path.iterdir()} == {"accepted", "unknown"}
