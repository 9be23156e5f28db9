"""Real `framein serve` processes, and a client for them."""

import json
import os
import socket
import subprocess
import time
from functools import cache

import httpx
import psutil

from framein_server.client import parse_events
from tests.support import FRAMEIN, framein

ENDED = ("done", "failed", "cancelled")
ENDLESS = {"model": "wan", "steps": 150}
BLOCK = {"model": "animatic"}


def eventually(question, seconds=600):
    """Returns the first answer that is true."""
    deadline = time.monotonic() + seconds
    while not (answer := question()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.03)
    return answer


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        return listening.getsockname()[1]


@cache
def can_mount():
    """Whether a process can be given disks of its own, in a Linux mount namespace."""
    try:
        return subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def on_own_disk(folder, megabytes, then="true"):
    """A command prefix under which `folder` is a small, empty disk that no other process sees."""
    folder.mkdir(parents=True, exist_ok=True)
    script = f'mount -t tmpfs -o size={megabytes}m none "$0" && {then} && exec "$@"'
    return ["unshare", "-rm", "sh", "-c", script, str(folder)]


def wan_options(tiny_wan):
    return "--model", tiny_wan / "checkpoint", "--base", tiny_wan / "base"


def parts(shot, settings=None, **fields):
    """A shot file and the pictures beside it, as httpx takes a multipart request."""
    files = [("files", (path.name, path.read_bytes())) for path in sorted(shot.parent.glob("*.png"))]
    return {"data": {"shot": shot.read_text(), "settings": json.dumps(settings or {}), **fields}, "files": files}


class Client(httpx.Client):
    def __init__(self, url, token, **options):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=url, headers=headers, timeout=180, trust_env=False, **options)

    def offer(self, shot, settings=None, key=None, **fields):
        return self.post("/v1/jobs", headers={"Idempotency-Key": key} if key else {}, **parts(shot, settings, **fields))

    def submit(self, *arguments, **fields):
        answer = self.offer(*arguments, **fields)
        assert answer.status_code == 202, answer.text
        return answer.json()["id"]

    def job(self, job):
        return self.get(f"/v1/jobs/{job}").raise_for_status().json()

    def wait(self, job, until=lambda status: status["state"] in ENDED):
        def look():
            status = self.job(job)
            assert until(status) or status["state"] not in ENDED, status
            return until(status) and status

        return eventually(look)

    def denoising(self, job):
        return self.wait(job, lambda status: status["stage"] == "denoise")

    def render(self, *arguments, **fields):
        status = self.wait(self.submit(*arguments, **fields))
        assert status["state"] == "done", status
        return status

    def cancel(self, job):
        return self.post(f"/v1/jobs/{job}/cancel").raise_for_status().json()

    def frames(self, job):
        count = self.job(job)["frames_ready"]
        return [self.get(f"/v1/jobs/{job}/frames/{index}").raise_for_status().content for index in range(count)]

    def events(self, job, after=0):
        """Yields (number, name, data)."""
        with self.stream("GET", f"/v1/jobs/{job}/events", headers={"Last-Event-ID": str(after)}) as stream:
            for event in parse_events(stream.raise_for_status().iter_lines()):
                yield int(event["id"]), event["event"], json.loads(event["data"])

    def workers(self, lane):
        return [worker for worker in self.get("/v1/workers").json() if worker["lane"] == lane]


class Server:
    """It keeps its port and its token when it is started again."""

    def __init__(self, home, *options, env=None, prefix=(), verify=True):
        self.home, self.data, self.log = home, home / "server", home / "log.txt"
        self.options = ["--port", str(free_port()), "--no-fetch-segmenter", *map(str, options)]
        # Tiny networks gain nothing from more threads, and no test may reach the real hub.
        quiet = {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1", "CUDA_VISIBLE_DEVICES": ""}
        self.env = os.environ | quiet | {"FRAMEIN_HOME": str(home)} | (env or {})
        self._prefix, self._verify = prefix, verify
        home.mkdir(parents=True, exist_ok=True)
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            command = [*self._prefix, *FRAMEIN, "serve", *self.options]
            self.process = subprocess.Popen(command, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        notes = self.home / "running"
        before = set(notes.glob("*.json"))
        eventually(lambda: set(notes.glob("*.json")) - before or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        (self.note,) = set(notes.glob("*.json")) - before
        self.url, self.token, self.pid = map(json.loads(self.note.read_text()).get, ("url", "token", "pid"))
        self.owner = self.client(self.token)
        self.owner.get("/v1/health").raise_for_status()

    def client(self, token=None, **options):
        return Client(self.url, token, verify=self._verify, **options)

    def command(self, *arguments):
        return framein(*arguments, env=self.env)

    def user(self, name):
        return self.client(self.command("token", "add", name).stdout.strip().partition("#")[2])

    def kill(self):
        psutil.Process(self.pid).kill()
        self.process.wait()
        self.owner.close()

    def stop(self):
        self.owner.close()
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
