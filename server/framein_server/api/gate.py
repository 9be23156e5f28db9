"""What every request must pass before its body is read: Host, Origin, token and size."""

from collections.abc import Container
from typing import Annotated

from fastapi import Depends, Request
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from framein_engine.errors import FrameinError, TooLarge

from ..address import Address
from ..errors import Forbidden, Unauthorized
from ..store.tokens import Tokens
from .problems import problem

MOST_JSON_BYTES = 2**16
SAFETY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; media-src blob:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # A provider's proxy may cache by file extension, and would then serve a take to anyone.
    "Cache-Control": "no-store",
}


class Gate:
    def __init__(self, app: ASGIApp, address: Address, tokens: Tokens, public: Container[str], upload_mb: int) -> None:
        self._app, self._address, self._tokens, self._public = app, address, tokens, public
        self._upload_mb = upload_mb

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, received = Headers(scope=scope), 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            self._check_size(headers, received)
            return message

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFETY_HEADERS)
            await send(message)

        try:
            self._check_site(headers)
            if scope["path"] not in self._public:
                scope["user"] = self._identify(headers)
            self._check_size(headers, int(headers.get("content-length", 0)))
        except FrameinError as refusal:
            await problem(refusal)(scope, receive, send_safely)
        else:
            await self._app(scope, receive_within_limit, send_safely)

    def _check_site(self, headers: Headers) -> None:
        host = headers.get("host", "")
        if not self._address.answers_to(host):
            raise Forbidden("Host: this server does not answer to that name. Its owner can set one with --public-url.")
        if "origin" in headers and not self._address.is_own_page(headers["origin"], host):
            raise Forbidden("Origin: only this server's own page may call it from a browser.")

    def _identify(self, headers: Headers) -> str:
        if not (token := bearer_token(headers)):
            raise Unauthorized(
                'Send the header "Authorization: Bearer TOKEN". `framein token` on the server prints it.'
            )
        if not (user := self._tokens.holder(token)):
            raise Unauthorized("This token is wrong or was revoked. Ask the server's owner for a new line to paste.")
        return user

    def _check_size(self, headers: Headers, size: int) -> None:
        if size > self._upload_mb * 10**6:
            raise TooLarge(f"The upload is over this server's limit of {self._upload_mb} MB. Use smaller pictures.")
        if size > MOST_JSON_BYTES and not headers.get("content-type", "").lower().startswith("multipart/form-data"):
            raise TooLarge(f"A body over {MOST_JSON_BYTES >> 10} KiB must be multipart/form-data.")


def bearer_token(headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def _user(request: Request) -> str:
    return str(request.user)


User = Annotated[str, Depends(_user)]
