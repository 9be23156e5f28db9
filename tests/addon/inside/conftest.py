"""Installs the zip as an animator would, and gives each test an empty file with a camera."""

import json
import os

import bpy
import pytest

GIVEN = json.loads(os.environ["GIVEN"])
bpy.ops.extensions.package_install_files(filepath=GIVEN["package"], repo="user_default", enable_on_install=True)


@pytest.fixture(autouse=True)
def scene(tmp_path, capsys):
    import staging

    yield staging.empty_stage(tmp_path)
    staging.runtime.cancel(bpy.context.scene)
    assert "Traceback" not in (printed := capsys.readouterr().err), printed


@pytest.fixture
def given():
    return GIVEN


@pytest.fixture
def relay(monkeypatch):
    """The add-on talks to the real engine through this, so that a test can hold answers back or change them."""
    from relay import Relay

    with Relay() as running:
        monkeypatch.setenv("FRAMEIN_URL", running.line)
        yield running
