"""Downloads, from a stand-in for the hub on this machine that serves tiny networks under the real names."""

import hashlib
import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from framein_engine.cutout import SEGMENTER
from framein_engine.models.catalog import MODELS, WAN
from tests.support import FRAMEIN, exit_and_entrance, framein, read_frames

COMMIT = "c" * 40


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        self.wfile.write(self.answer())

    def answer(self):
        hub, status, body, headers = self.server, 404, b"", {}
        if listing := re.match(r"/api/models/([^/]+/[^/?]+)", self.path):
            files = [{"rfilename": name, "size": len(data)} for name, data in hub.repos[listing[1]].items()]
            status, body = 200, json.dumps({"id": listing[1], "sha": COMMIT, "siblings": files}).encode()
        elif file := re.match(r"/(.+?)/resolve/\w+/(.+)", self.path):
            if hub.gated:
                status, headers = 403, {"X-Error-Code": "GatedRepo"}
            elif not re.search(hub.lost, file[2]):
                status, body = 200, hub.repos[file[1]][file[2]]
                headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(body).hexdigest()}
                hub.sent += [file[2]] * (self.command == "GET")
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, tiny_wan):
    def files(folder):
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}

    unneeded = {"transformer/config.json": b"{}", "transformer/model.safetensors": b"0", "assets/a.png": b"0"}
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.sent, server.gated, server.lost = [], False, "^$"
        server.repos = {
            WAN.checkpoint.repo: files(tiny_wan / "checkpoint"),
            MODELS["wan-stage1"].checkpoint.repo: files(tiny_wan / "checkpoint"),
            WAN.base.repo: files(tiny_wan / "base") | unneeded,
            SEGMENTER.repo: {"config.json": b"{}", "model.safetensors": b"1", "model.pt": b"0"},
        }
        address = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_OFFLINE": "0"}
        server.env = os.environ | address | {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path / "hub")}
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def here(hub):
    return set(re.findall(r"here +(\S+),", framein("models", env=hub.env).stdout))


def test_a_first_render_states_size_and_terms_and_needs_a_yes(hub, tmp_path):
    command = ["render", exit_and_entrance(tmp_path), "--out", tmp_path / "take", "--model", "wan", "--steps", 1]
    command += ["--quality", "exact", "--device", "cpu"]
    refused = framein(*command, env=hub.env)
    assert refused.returncode == 2
    assert all(fact in refused.stderr for fact in ("10.0 GB", "academic use only", "--yes"))
    assert hub.sent == []

    assert framein(*command, "--yes", env=hub.env).returncode == 0
    assert len(read_frames(tmp_path / "take")) == 9
    assert "vae/config.json" in hub.sent
    assert not [name for name in hub.sent if name.startswith(("transformer", "assets"))]


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("answer", "status"), [(b"\n", 2), (b"y\n", 0)])
def test_a_person_is_asked(hub, answer, status):
    keyboard, terminal = os.openpty()
    os.write(keyboard, answer)
    run = subprocess.run([*FRAMEIN, "models", "fetch", "wan"], stdin=terminal, capture_output=True, env=hub.env)
    os.close(keyboard), os.close(terminal)
    assert (run.returncode, bool(hub.sent)) == (status, status == 0)


def test_a_download_that_was_cut_short_is_not_taken_for_whole(hub):
    hub.lost = "spiece"
    run = framein("models", "fetch", "wan", "--yes", env=hub.env)
    assert (run.returncode, "Could not download" in run.stderr, "Traceback" in run.stderr) == (2, True, False)
    assert here(hub) == {WAN.checkpoint.repo}
    hub.lost, hub.sent = "^$", []
    framein("models", "fetch", "wan", "--yes", env=hub.env, check=True)
    assert here(hub) == {WAN.checkpoint.repo, WAN.base.repo, SEGMENTER.repo}
    assert not [name for name in hub.sent if name.startswith("diffusion_pytorch_model")]


def test_gated_weights_say_where_to_ask(hub):
    hub.gated = True
    assert "hf auth login" in framein("models", "fetch", "wan", "--yes", env=hub.env).stderr


def test_removing_a_model_keeps_a_base_that_another_needs(hub):
    for name in ("wan", "wan-stage1"):
        framein("models", "fetch", name, "--yes", env=hub.env, check=True)
    framein("models", "remove", "wan-stage1", env=hub.env, check=True)
    assert here(hub) == {WAN.checkpoint.repo, WAN.base.repo, SEGMENTER.repo}
    framein("models", "remove", "wan", env=hub.env, check=True)
    assert here(hub) == {SEGMENTER.repo}
