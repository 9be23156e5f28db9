"""A Ray cluster of two nodes on this machine. Their GPUs are only declared, so the tiny model runs on the CPU."""

import os
import secrets
import shlex
import sys
import tempfile
from contextlib import ExitStack, suppress
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

from framein_engine.models.weights import Weights
from framein_server.workers import pieces
from framein_server.workers.node import Node
from framein_server.workers.parcels import Parcel
from tests.server.harness import ENDLESS, can_mount, eventually, free_port, is_gone, on_own_disk, wan_options
from tests.support import unavailable


class RayNode:
    def __init__(self, home, env, *options):
        self.home = home
        small = ["--num-cpus=0", "--object-store-memory=200000000", "--node-ip-address=127.0.0.1"]
        command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", *small, *options]
        home.mkdir()
        with (home / "log.txt").open("wb") as log:
            own = {"FRAMEIN_HOME": str(home), "TMPDIR": str(home)}
            self.process = psutil.Popen(command, env=os.environ | env | own, stdout=log, stderr=log)
        eventually(lambda: "Ray runtime started" in (home / "log.txt").read_text() or self.process.poll())
        assert self.process.poll() is None, (home / "log.txt").read_text()

    def runs(self, pid):
        return pid in [child.pid for child in self.process.children(recursive=True)]

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            for process in [self.process, *self.process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.process.wait()


@pytest.fixture
def ray_env():
    if not find_spec("ray"):
        unavailable('pip install ".[ray]"')
    # Short, since Ray keeps its sockets here.
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as home:
        # Even with its statistics off, a head asks the clouds' metadata services where it is unless this file says,
        # and reports that they are off. Unless it is held to loopback, it also looks for a route to the internet.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        yield {
            "HOME": home,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "nowhere",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_TMPDIR": home,
            "RAY_health_check_period_ms": "500",
            "HF_HUB_CACHE": home,
            "MKL_NUM_THREADS": "1",
            "PYTHONUNBUFFERED": "1",
        }


def test_a_cluster_places_by_model_shares_no_disk_and_survives_losing_a_node(start, ray_env, tiny_wan, shot, tmp_path):
    if not can_mount():
        unavailable("needs Linux user namespaces and unshare: apt-get install util-linux")
    with ExitStack() as nodes:

        def add_node(name, gpus, *options):
            node = RayNode(tmp_path / name, ray_env | {"CUDA_VISIBLE_DEVICES": "0,1"}, f"--num-gpus={gpus}", *options)
            nodes.callback(node.kill)
            return node

        def idle_workers():
            return [worker["name"] for worker in owner.workers("generative") if worker["state"] == "idle"]

        port = free_port()
        head = add_node("head", 1, "--head", f"--port={port}", "--include-dashboard=false")
        # The server's model and its data folder lie on a disk that the nodes cannot see.
        private = tmp_path / "private"
        prefix = on_own_disk(private, 200, then=f'cp -r {shlex.quote(str(tiny_wan))} "$0/wan"')
        options = ["--ray", f"127.0.0.1:{port}", "--data", private / "data", *wan_options(private / "wan")]
        server = start(*options, env=ray_env, prefix=prefix)
        owner = server.owner
        (on_head,) = eventually(idle_workers)
        blocker = owner.submit(shot, ENDLESS)
        other = add_node("other", 2, f"--address=127.0.0.1:{port}")
        eventually(lambda: len(idle_workers()) == 2)
        assert not list(private.iterdir())

        first = owner.render(shot, {"keep_canvas": True})
        frames = owner.frames(first["id"])
        assert (first["worker"] != on_head, len(frames), first["previews"] > 0) == (True, 9, True)
        assert first["take"]["files"] == ["canvas.mp4", "frames", "take.mp4"]
        assert owner.get(f"/v1/jobs/{first['id']}/take.mp4").content[4:8] == b"ftyp"
        assert list(other.home.glob("models/**/checkpoint/config.json"))

        # The head's worker comes first in the list, and is made idle and empty: only the loaded model can decide.
        owner.denoising(blocker)
        owner.cancel(blocker)
        eventually(lambda: len(idle_workers()) == 3)
        pids = {worker["name"]: worker["pid"] for worker in owner.workers("generative")}
        assert head.runs(pids[on_head])
        psutil.Process(pids[on_head]).kill()
        eventually(lambda: owner.workers("generative")[0]["model"] is None)
        slow = {"steps": 60}
        reference = owner.render(shot, slow)
        assert reference["worker"] == first["worker"]

        job = owner.submit(shot, slow)
        assert owner.denoising(job)["worker"] == first["worker"]
        other.kill()
        again = owner.wait(job)
        assert (again["state"], again["attempts"], again["worker"]) == ("done", 2, on_head)
        assert owner.frames(job) == owner.frames(reference["id"])
        eventually(lambda: idle_workers() == [on_head] == [worker["name"] for worker in owner.workers("generative")])

        pid = eventually(lambda: owner.workers("generative")[0]["pid"])
        server.kill()
        eventually(lambda: is_gone(pid))


def test_weights_from_the_hub_are_copied_into_a_nodes_cache(tmp_path, tiny_wan, monkeypatch):
    weights = Weights(repo="some/base", parts=("vae", "scheduler"), size=1, terms="")
    snapshot = tmp_path / "server" / "models--some--base" / "snapshots" / "abc"
    snapshot.parent.mkdir(parents=True)
    snapshot.symlink_to(tiny_wan / "base")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "server"))
    parcel = Parcel.of(weights, ())
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "node"))
    monkeypatch.setattr(pieces, "PIECE_BYTES", 10_000)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # so that it is put back
    node = Node(version("framein"))
    assert node.find(parcel) is None
    for piece in pieces.pieces_of(parcel.origin, parcel.files):
        node.receive(parcel, piece)
    assert not weights.present
    assert node.keep(parcel) == weights.folder() == node.find(parcel)
    assert {path.name for path in weights.folder().iterdir()} == {"vae", "scheduler"}
    assert all((weights.folder() / name).read_bytes() == (snapshot / name).read_bytes() for name in parcel.files)
    with pytest.raises(RuntimeError, match=r"the server has 0\.0"):
        Node("0.0")
