"""Nothing that was accepted is lost."""

import os
import random
import shutil
import sqlite3
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

import httpx
import psutil
import pytest

from tests.server.harness import can_mount, eventually, is_gone, on_own_disk
from tests.support import exit_and_entrance, unavailable


def kill_quick_worker(owner):
    pid = eventually(lambda: owner.workers("quick")[0]["pid"])
    with suppress(psutil.NoSuchProcess):
        psutil.Process(pid).kill()


def test_200_jobs_from_8_clients_survive_20_kills(start, shot):
    server, dice = start(), random.Random(5)
    reference = server.owner.render(shot)["id"]
    frames = server.owner.frames(reference)
    server.owner.delete(f"/v1/jobs/{reference}")
    # Jobs are let in ten to a kill, so that there is work in flight at every one.
    allowance, giving_up = threading.Semaphore(0), threading.Event()

    def send(client, key):
        while not giving_up.is_set():
            with suppress(httpx.TransportError):
                return client.submit(shot, key=key, name=key)
            time.sleep(0.1)
        return None

    def send_25(number):
        with server.user(f"user{number}") as client:
            keys = [f"{number}-{index}" for index in range(25)]
            jobs = {key: allowance.acquire() and send(client, key) for key in keys}
            assert {key: send(client, key) for key in keys} == jobs
            return jobs

    with ThreadPoolExecutor(8) as threads:
        sending = threads.map(send_25, range(8))
        try:
            for victim in dice.sample(["server", "worker"] * 10, 20):
                allowance.release(10)
                eventually(lambda: server.owner.get("/v1/jobs?limit=1").json()["unfinished"])
                time.sleep(dice.uniform(0, 0.6))
                if victim == "worker":
                    kill_quick_worker(server.owner)
                    continue
                workers = psutil.Process(server.pid).children()
                server.kill()
                eventually(lambda workers=workers: all(is_gone(worker.pid) for worker in workers))
                server.start()
            accepted = {key: job for jobs in sending for key, job in jobs.items()}
        finally:
            giving_up.set()
            allowance.release(200)

    eventually(lambda: server.owner.get("/v1/jobs?limit=1").json()["unfinished_count"] == 0)
    jobs = server.owner.get("/v1/jobs?limit=1000").json()["finished"]
    assert len(jobs) == len(accepted) == 200
    assert {job["name"]: job["id"] for job in jobs} == accepted
    assert {path.name for path in (server.data / "jobs").iterdir()} == set(accepted.values())
    assert sum(job["attempts"] - 1 for job in jobs) >= 5, "the kills must have met running jobs"
    for job in jobs:
        numbers, names, _ = zip(*server.owner.events(job["id"]), strict=True)
        assert numbers == tuple(range(1, len(numbers) + 1))
        assert (names.count("end"), names[-1]) == (1, "end")
        if job["state"] == "done":
            assert server.owner.frames(job["id"]) == frames
        else:
            assert (job["state"], job["attempts"], "stopped 3 times" in job["error"]) == ("failed", 3, True)


def test_a_job_that_keeps_killing_its_worker_fails_and_the_rest_go_on(start, shot, long_shot):
    owner = start().owner
    killer, innocent = owner.submit(long_shot), owner.submit(shot)
    for attempt in (1, 2, 3):
        owner.wait(killer, lambda status, attempt=attempt: status["attempts"] == attempt and status["frames_ready"])
        kill_quick_worker(owner)
    failed = owner.wait(killer)
    assert (failed["state"], "stopped 3 times" in failed["error"]) == ("failed", True)
    assert owner.wait(innocent)["state"] == "done"


def test_a_worker_that_dies_while_idle_costs_no_job_an_attempt(start, shot):
    owner = start().owner
    kill_quick_worker(owner)
    eventually(lambda: owner.workers("quick")[0]["pid"] is None)
    assert owner.render(shot)["attempts"] == 1


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a worker has to run to notice")
def test_even_a_frozen_worker_dies_with_its_server(start, long_shot):
    server = start()
    server.owner.wait(server.owner.submit(long_shot), lambda status: status["frames_ready"])
    worker = psutil.Process(server.owner.workers("quick")[0]["pid"])
    worker.suspend()
    server.kill()
    try:
        eventually(lambda: is_gone(worker.pid), 30)
    finally:
        with suppress(psutil.NoSuchProcess):
            worker.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="has no SIGTERM")
def test_a_clean_stop_ends_streams_and_is_not_held_against_a_job(start, long_shot):
    server = start()
    job = server.owner.submit(long_shot)
    stream = server.client(server.token).events(job)
    next(name for _, name, _ in stream if name == "frame")
    pid = server.owner.workers("quick")[0]["pid"]
    assert server.stop() == 0
    assert "end" not in [name for _, name, _ in stream]
    assert (is_gone(pid), server.note.exists(), "Traceback" in server.log.read_text()) == (True, False, False)
    server.start()
    assert server.owner.wait(job, lambda status: status["frames_ready"])["attempts"] == 1


def test_a_take_that_was_whole_at_the_crash_is_not_rendered_again(start, shot):
    server = start()
    done = server.owner.render(shot)
    server.kill()
    with closing(sqlite3.connect(server.data / "jobs.sqlite")) as database, database:
        database.execute("UPDATE jobs SET state = 'running', take = NULL, ended = NULL")
        database.execute("DELETE FROM events WHERE name = 'end'")
    server.start()
    assert server.owner.job(done["id"]) | {"ended": None} == done | {"ended": None}


def test_an_event_stream_resumes_without_a_gap_even_across_a_crash(start, tmp_path):
    server = start()
    job = server.owner.submit(exit_and_entrance(tmp_path / "shot", width=640, height=360, frames=300))
    heard = []

    def listen(count):
        with closing(server.owner.events(job, after=heard[-1][0] if heard else 0)) as stream:
            heard.extend(islice(stream, count))

    while sum(name == "frame" for _, name, _ in heard) < 5:
        listen(3)
    server.kill()
    server.start()
    listen(None)
    assert heard == list(server.owner.events(job))
    assert [number for number, _, _ in heard] == list(range(1, len(heard) + 1))
    assert ("stage", {"stage": "queued"}) in [event[1:] for event in heard]
    assert [data["index"] for _, name, data in heard if name == "frame"][-300:] == list(range(300))
    assert heard[-1][1:] == ("end", {"state": "done", "error": None})
    assert list(server.owner.events(job, after=heard[-1][0])) == []


def test_two_servers_cannot_share_a_data_folder(start, shot):
    server = start()
    second = server.command("serve", "--port", 0, "--no-fetch-segmenter")
    assert (second.returncode, "Another server is using" in second.stderr) == (2, True)
    assert server.owner.render(shot)["attempts"] == 1


def test_takes_outlive_a_lost_database(start, shot):
    server = start()
    job = server.owner.render(shot)["id"]
    server.stop()
    for file in server.data.glob("jobs.sqlite*"):
        file.unlink()
    server.start()
    assert (server.data / "jobs" / job / "take" / "take.mp4").is_file()


def test_a_full_disk_fails_clearly_and_harms_no_other_take(start, shot, long_shot, tmp_path):
    if not can_mount():
        unavailable("needs Linux user namespaces and unshare: apt-get install util-linux")
    server = start(prefix=on_own_disk(tmp_path / "home" / "server", megabytes=100))
    owner, disk = server.owner, Path(f"/proc/{server.pid}/root{server.data}")
    kept = owner.render(shot)["id"]
    frames = owner.frames(kept)

    def fill_disk():
        with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
            while True:
                filler.write(os.urandom(2**16))
        assert shutil.disk_usage(disk).free < 2**20

    # First a take outgrows the disk; then another program takes the last byte while one is rendering.
    for meanwhile in (lambda: None, fill_disk):
        job = owner.submit(long_shot)
        owner.wait(job, lambda status: status["frames_ready"])
        meanwhile()
        failed = owner.wait(job)
        assert (failed["state"], "disk is full" in failed["error"]) == ("failed", True), failed
        assert owner.frames(kept) == frames
        assert owner.delete(f"/v1/jobs/{job}").status_code == 204
    refused = owner.offer(shot)
    assert (refused.status_code, "disk is full" in refused.json()["detail"]) == (507, True)
    (disk / "filler").unlink()
    assert owner.frames(owner.render(shot)["id"]) == frames
