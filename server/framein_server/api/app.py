"""Puts routes behind the gate, and describes them as OpenAPI."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI

from ..address import Address
from ..store.tokens import Tokens
from .gate import Gate
from .metrics import TimeRequests
from .problems import DOCUMENTED, explain_errors
from .site import PUBLIC


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """FastAPI cannot see that the gate asks for a token."""
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return schema | {"security": [{"token": []}]}


def build_app(routers: Sequence[APIRouter], address: Address, tokens: Tokens, upload_mb: int) -> FastAPI:
    app = _App(
        title="framein",
        version=version("framein"),
        responses=DOCUMENTED,
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        # These two pages would load their scripts from another site.
        docs_url=None,
        redoc_url=None,
    )
    for router in routers:
        app.include_router(router)
    explain_errors(app)
    app.add_middleware(Gate, address=address, tokens=tokens, public=PUBLIC, upload_mb=upload_mb)
    app.add_middleware(TimeRequests)
    return app
