"""The queue. The database is the only record of a job, and a job that has ended never changes again."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from sqlite3 import Connection, Row

from ..errors import Conflict, NotFound, QueueFull
from .database import Database
from .records import UNFINISHED, JobEvent, JobStatus, Lane, Order, State

# Senders take turns: each has one job in a round, and a newcomer joins the round that is under way.
NEXT_ROUND = """
    SELECT max(
        coalesce(
            (SELECT min(round) FROM jobs WHERE state IN ('queued', 'running') AND lane = :lane),
            (SELECT max(number) + 1 FROM jobs),  -- later than any round so far
            0),
        coalesce((SELECT max(round) + 1 FROM jobs WHERE lane = :lane AND sender = :sender), 0))
"""
STATUS = """
    SELECT *, CASE state WHEN 'queued' THEN (
        SELECT count(*) FROM jobs AS other
        WHERE other.state = 'queued' AND other.lane = jobs.lane
        AND (other.round, other.number) <= (jobs.round, jobs.number)
    ) END AS position FROM jobs
"""


class Change:
    """One job inside one transaction."""

    def __init__(self, connection: Connection, row: Row) -> None:
        self._connection, self.row = connection, row

    def set(self, **columns: object) -> None:
        assignments = ", ".join(f"{column} = ?" for column in columns)
        self._connection.execute(f"UPDATE jobs SET {assignments} WHERE id = ?", [*columns.values(), self.row["id"]])

    def announce(self, name: str, **data: object) -> None:
        self._connection.execute(
            "INSERT INTO events SELECT :job, coalesce(max(number), 0) + 1, :name, :data FROM events WHERE job = :job",
            {"job": self.row["number"], "name": name, "data": json.dumps(data)},
        )

    def start(self, worker: str) -> None:
        self.set(state="running", worker=worker, started=time.time(), attempts=self.row["attempts"] + 1)
        self.enter("start")

    def enter(self, stage: str) -> None:
        if stage != self.row["stage"]:
            self.set(stage=stage)
            self.announce("stage", stage=stage)

    def requeue(self) -> None:
        """It keeps its place in line, and will make its frames again."""
        self.set(state="queued", worker=None, fraction=0, seconds_left=None, frames_ready=0)
        self.enter("queued")

    def end(self, state: State, error: str | None = None) -> None:
        if self.row["state"] == "queued":
            self.set(round=None)  # it has not cost its sender a turn
        self.set(state=state, stage=state, error=error, seconds_left=None, ended=time.time())
        self.announce("end", state=state, error=error)


class Queue:
    def __init__(self, database: Database, most_waiting: int) -> None:
        self._database, self._most_waiting = database, most_waiting
        self.watchers: list[Callable[[str], None]] = []  # each is given a job's id after it has changed

    def add(self, order: Order) -> str:
        """The job's id: that of an earlier job, if this request has come before."""
        columns = order.model_dump(mode="json") | {"created": time.time()}
        columns |= {name: json.dumps(columns[name]) for name in ("settings", "awaits")}
        with self._database.transaction(durable=True) as connection:
            # No other writer is at work, so what the reader sees is current.
            if earlier := self.earlier_job(order.user, order.idempotency_key, order.digest):
                return earlier
            self.require_room(order.user)
            (columns["round"],) = connection.execute(NEXT_ROUND, columns).fetchone()
            connection.execute(f"INSERT INTO jobs ({', '.join(columns)}) VALUES (:{', :'.join(columns)})", columns)
        return order.id

    def earlier_job(self, user: str, key: str | None, digest: str | None = None) -> str | None:
        for row in self._database.read("SELECT id, digest FROM jobs WHERE user = ? AND idempotency_key = ?", user, key):
            if digest not in (None, row["digest"]):
                raise Conflict(f"Idempotency-Key: it belongs to job {row['id']}, which differs. Use a new key.")
            return str(row["id"])
        return None

    def require_room(self, user: str) -> None:
        [(waiting,)] = self._database.read("SELECT count(*) FROM jobs WHERE state = 'queued' AND +user = ?", user)
        if waiting >= self._most_waiting:
            raise QueueFull(f"You have {waiting} jobs waiting, which is this server's limit. Wait, or cancel some.")

    @contextmanager
    def changing(self, job: str, *states: State) -> Iterator[Change | None]:
        """Checks and changes a job in one transaction. It gives None unless the job is in one of `states`."""
        with self._database.transaction() as connection:
            row = connection.execute("SELECT * FROM jobs WHERE id = ?", [job]).fetchone()
            yield Change(connection, row) if row and row["state"] in states and row["state"] in UNFINISHED else None
        for watcher in self.watchers:
            watcher(job)

    def delete(self, job: str) -> None:
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM jobs WHERE id = ?", [job])

    def status(self, job: str) -> JobStatus:
        for row in self._database.read(f"{STATUS} WHERE id = ?", job):
            return JobStatus(**row)
        raise NotFound("This server has no such job. It may have been deleted.")

    def unfinished(self, limit: int) -> list[JobStatus]:
        """Those that are running, then the rest in the order in which they will start."""
        first = "SELECT id FROM jobs WHERE state IN ('queued', 'running') ORDER BY state DESC, round, number LIMIT ?"
        rows = self._database.read(f"{STATUS} WHERE id IN ({first}) ORDER BY state DESC, round, number", limit)
        return [JobStatus(**row) for row in rows]

    def finished(self, limit: int, before: float) -> list[JobStatus]:
        rows = self._database.read(f"{STATUS} WHERE ended < ? ORDER BY ended DESC LIMIT ?", before, limit)
        return [JobStatus(**row) for row in rows]

    def next_in_line(self, lane: Lane, downloading: list[str]) -> Order | None:
        rows = self._database.read(
            """SELECT * FROM jobs WHERE state = 'queued' AND lane = ? AND NOT EXISTS (
                SELECT value FROM json_each(awaits) WHERE value IN (SELECT value FROM json_each(?))
            ) ORDER BY round, number LIMIT 1""",
            lane,
            json.dumps(downloading),
        )
        return Order(**rows[0]) if rows else None

    def running(self) -> list[str]:
        return [job for (job,) in self._database.read("SELECT id FROM jobs WHERE state = 'running'")]

    def counts(self) -> Mapping[tuple[State, Lane], int]:
        rows = self._database.read("SELECT state, lane, count(*) FROM jobs GROUP BY state, lane")
        return {(state, lane): count for state, lane, count in rows}

    def events(self, job: str, after: int, limit: int = 500) -> list[JobEvent]:
        query = """SELECT number, name, data FROM events
            WHERE job = (SELECT number FROM jobs WHERE id = ?) AND number > ? ORDER BY number LIMIT ?"""
        return [JobEvent(*row) for row in self._database.read(query, job, after, limit)]

    def __contains__(self, job: object) -> bool:
        return bool(self._database.read("SELECT 1 FROM jobs WHERE id = ?", job))
