"""Where an engine may be: at the line that the animator pasted, or on this computer."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from ..errors import Trouble

USUAL_PORT = 8731
USUAL_URL = f"http://127.0.0.1:{USUAL_PORT}"


@dataclass(frozen=True)
class Wish:
    """What the preferences ask for."""

    url: str = ""  # as typed; empty for whichever engine runs on this computer
    token: str = field(default="", repr=False)
    online: bool = False  # Blender's Allow Online Access


@dataclass(frozen=True)
class Address:
    url: str
    token: str = field(repr=False)

    @property
    def local(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        with suppress(ValueError):
            return ip_address(host).is_loopback
        return host == "localhost"

    @property
    def name(self) -> str:
        """Stays the same when an engine on this computer comes back on another port."""
        return "this computer" if self.local else urlsplit(self.url).netloc


def home() -> Path:
    return Path(os.environ.get("FRAMEIN_HOME") or "~/.framein").expanduser()


def split_line(line: str) -> tuple[str, str]:
    """The URL and the token of `URL#TOKEN`."""
    url, _, token = line.strip().strip("\"'").partition("#")
    return url.strip(), token.strip()


def tidy(typed: str) -> str:
    """A URL from an address that may lack its scheme and port, or have spaces and a slash."""
    text = "".join(typed.split()).rstrip("/")
    bare = "://" not in text
    try:
        parts = urlsplit(f"http://{text}" if bare else text)
        port = f":{USUAL_PORT}" if parts.port is None and bare else ""
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
        raise Trouble("That is not an engine's address. Paste the line that `framein token` prints.")
    return f"{parts.scheme}://{parts.netloc}{port}{parts.path}"


def candidates(wish: Wish) -> list[Address]:
    """The addresses to try, in order."""
    running = _running()
    if not wish.url:
        return [*running, Address(USUAL_URL, wish.token)]
    address = Address(tidy(wish.url), wish.token)
    if not address.local and not wish.online:
        raise Trouble(
            f"The engine at {address.name} is on another computer. "
            "Turn on Allow Online Access under Edit > Preferences > System > Network."
        )
    if address.token:
        return [address]
    url = address.url.replace("//localhost", "//127.0.0.1")
    return [known for known in running if known.url == url] or [address]


def _running() -> list[Address]:
    """Each engine leaves a note while it runs, and also when it is killed. The newest comes first."""
    found = []
    for note in (home() / "running").glob("*.json"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            fields = json.loads(note.read_bytes())
            found.append((note.stat().st_mtime, Address(fields["url"], fields["token"])))
    return [address for _, address in sorted(found, key=lambda each: -each[0])]
