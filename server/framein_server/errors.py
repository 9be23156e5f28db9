"""Why the server turns a request down. Each message is for the person who sent it."""

import errno

from framein_engine.errors import FrameinError

NO_SPACE = (errno.ENOSPC, errno.EDQUOT)


class Refusal(FrameinError):
    status = 400


class Unauthorized(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class QueueFull(Refusal):
    status = 429


class DiskFull(Refusal):
    status = 507

    def __init__(self) -> None:
        super().__init__("The server's disk is full. Delete some takes or make room on it, then send the job again.")
