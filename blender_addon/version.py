"""Which add-on is running, and whether it is still the one on disk."""

import tomllib
from pathlib import Path

_MANIFEST = Path(__file__).with_name("blender_manifest.toml")
_LOADED_AT = _MANIFEST.stat().st_mtime_ns

PACKAGE = __package__ or ""
VERSION: str = tomllib.loads(_MANIFEST.read_text(encoding="utf-8"))["version"]


def replaced_on_disk() -> bool:
    return not _MANIFEST.is_file() or _MANIFEST.stat().st_mtime_ns != _LOADED_AT
