"""What the server says of itself: OpenAPI and Prometheus metrics."""

import json
import subprocess
import sys

from prometheus_client.parser import text_string_to_metric_families

from tests.server.harness import BLOCK, ENDLESS

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_schemathesis_finds_no_server_error(start, shot, tmp_path):
    server = start(env={"HF_HUB_CACHE": str(tmp_path / "hub")})
    job = server.owner.render(shot, {"keep_canvas": True})["id"]
    # Made-up ids alone would never get past a 404.
    (tmp_path / "schemathesis.toml").write_text(
        f"""
        [[operations]]
        include-path-regex = "/(frames|events|preview|cancel|take|canvas)"
        parameters = {{ id = {json.dumps(job)} }}
        [[operations]]
        include-method = "DELETE"
        parameters = {{ id = "absent" }}
        """
    )
    options = ["--checks", CHECKS, "--max-examples", "25", "--seed", "1", "--phases", "coverage,fuzzing", "--no-color"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *options]
    command += ["--header", f"Authorization: Bearer {server.token}", "--generation-database", "none"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stdout + result.stderr
    assert sum(value for labels, value in samples(server, "framein_request_seconds_count")) > 300
    assert not [labels for labels, _ in samples(server, "framein_request_seconds_count") if labels["status"] >= "500"]
    assert "Traceback" not in server.log.read_text()


def samples(server, name):
    families = text_string_to_metric_families(server.owner.get("/metrics").text)
    return [(sample.labels, sample.value) for family in families for sample in family.samples if sample.name == name]


def test_metrics_follow_the_queue_and_the_workers(studio, shot, many_clips):
    studio.owner.render(shot, BLOCK)
    running, *_ = [studio.owner.submit(many_clips, ENDLESS) for _ in range(3)]
    studio.owner.denoising(running)
    assert ({"state": "queued", "lane": "generative"}, 2) in samples(studio, "framein_jobs")
    assert samples(studio, "framein_worker_busy") == [({"worker": "quick"}, 0), ({"worker": "cpu"}, 1)]
    assert {"lane": "quick", "state": "done"} in [each for each, _ in samples(studio, "framein_attempt_seconds_count")]
    timed = [labels for labels, _ in samples(studio, "framein_request_seconds_count")]
    assert {"route": "submit_job", "status": "202"} in timed
