"""`framein addon`. Installing into a real Blender is in test_window.py."""

import json
import os
import sys
import tomllib
import zipfile
from importlib.metadata import version

import pytest

from tests.support import framein


@pytest.fixture
def addon(tmp_path):
    """Runs the command as a user who has no Blender on the PATH."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("FRAMEIN_")}
    environment |= dict.fromkeys(("HOME", "USERPROFILE", "APPDATA", "XDG_CONFIG_HOME", "PATH"), str(tmp_path))
    return lambda *arguments, **more: framein("addon", *arguments, env=environment | more, cwd=tmp_path)


def test_it_writes_the_zip_and_records_how_to_start_the_engine(addon, tmp_path):
    with zipfile.ZipFile(tmp_path / addon().stdout.strip()) as archive:
        manifest = tomllib.loads(archive.read("blender_manifest.toml").decode())
        assert {"LICENSE", "__init__.py", "darkroom/script.py"} <= set(archive.namelist())
    assert (manifest["id"], manifest["version"]) == ("framein", version("framein"))
    assert json.loads((tmp_path / ".framein/engine.json").read_bytes())["command"][0] == sys.executable


def test_a_zip_that_cannot_be_written_is_named(addon, tmp_path):
    (tmp_path / "file").touch()
    result = addon("--out", tmp_path / "file/framein.zip")
    assert (result.returncode, "out: cannot write" in result.stderr) == (2, True)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it would find the developer's own Blender")
def test_a_blender_known_only_by_its_settings_gets_a_copy(addon, tmp_path):
    result = addon("--install")
    assert (result.returncode, "Found no Blender 4.2 or newer" in result.stderr) == (2, True)
    for release in ("4.1", "4.5"):
        (tmp_path / "blender" / release).mkdir(parents=True)
    assert "tick Framein" in addon("--install").stdout
    assert [path.parts[-5] for path in tmp_path.glob("blender/*/extensions/*/framein/__init__.py")] == ["4.5"]


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for Blender is a shell script")
def test_an_installation_that_fails_in_silence_is_reported(addon, tmp_path):
    (blender := tmp_path / "blender").write_text("#!/bin/sh\necho Blender 4.5.0; echo No room on the disk")
    blender.chmod(0o755)
    result = addon("--install", FRAMEIN_BLENDER=str(blender))
    assert (result.returncode, "No room on the disk" in result.stderr) == (1, True)
