"""The routes, and their OpenAPI description."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from raybody.errors import OptionError
from raybody.reconstruct import Reconstructor
from raybody.records.track import VideoRow
from raybody.serving.answers import ROUTES, Route, answer
from raybody.serving.clip_lane import ClipLane
from raybody.serving.clips import MEDIA_TYPES, answer_clip
from raybody.serving.formats import FILE_TYPES
from raybody.serving.protocol import (
    CAVEATS_HEADER,
    GATE_MARK,
    MAX_BODY_BYTES,
    MODEL_HEADER,
    TRACK,
    VIEWS_HEADER,
    Fault,
    Health,
    fault_response,
)
from raybody.serving.schema import ClipOptions, Options
from raybody.serving.uploads import OPENAPI_BODY, OPENAPI_VIDEO, explain, read_request

Runner = Callable[[Callable[[], Response]], Awaitable[Response]]

NO_GATE = (
    "Serve's proxy has no API key check or size limit. Run `serve shutdown`, "
    "and deploy with the controller_options of raybody's serve.yaml."
)
_PAGE = Path(__file__).with_name("page")
_PAGE_POLICY = (
    "default-src 'self'; img-src 'self' blob: data:; media-src blob:; frame-ancestors 'none'"
)
_FAULTS = {
    400: "The body is empty, or the form is malformed, cut short or holds too many files.",
    401: "The server has an API key, and the request does not.",
    403: "The server has no API key, and the request is for another host or from another site.",
    408: "The upload stalled.",
    413: f"The body is over {MAX_BODY_BYTES >> 20} MiB, or an image or a video is too large.",
    415: "A file is not an image or a video as the route needs, or is damaged.",
    422: "An option is wrong.",
    503: "The server is busy, or has lost a replica. Try again after `Retry-After` seconds.",
}
_PHOTO_MEDIA_TYPES = [one.media_type for one in FILE_TYPES.values()]
_VIEWS = {
    VIEWS_HEADER: {
        "description": "In how many images somebody was found.",
        "schema": {"type": "integer"},
    }
}
_CAVEATS = {
    CAVEATS_HEADER: {
        "description": "The row's `caveats`, with commas.",
        "schema": {"type": "string"},
    }
}
_METRICS = {
    "summary": "This proxy's requests, for Prometheus",
    "operationId": "metrics",
    "responses": {
        "200": {"description": "Prometheus's text format.", "content": {"text/plain": {}}},
        "401": {"description": _FAULTS[401]},
    },
}
_KEY_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
}


def create_api(model: Reconstructor, health: Health, run: Runner, has_key: bool) -> FastAPI:
    api = FastAPIOffline(
        title="raybody",
        version=version("raybody"),
        description=f"Photos and videos to 3D bodies. Every answer has an `{MODEL_HEADER}` header.",
        redoc_url=None,
    )
    secured: dict[str, Any] = {"security": [{name: []} for name in _KEY_SCHEMES]} if has_key else {}
    for path, route in ROUTES.items():
        api.post(
            path,
            summary=route.summary,
            operation_id=path.rpartition("/")[2],
            response_model=route.row,
            responses={200: _success(_PHOTO_MEDIA_TYPES, _VIEWS), **_faults(*_FAULTS)},
            openapi_extra={"requestBody": OPENAPI_BODY, **secured},
        )(_handler(model, route, run))

    clips = ClipLane()

    @api.post(
        TRACK,
        summary="Each person's motion through a short video",
        operation_id="track",
        response_model=VideoRow,
        responses={200: _success(MEDIA_TYPES.values(), _CAVEATS), **_faults(*_FAULTS)},
        openapi_extra={"requestBody": OPENAPI_VIDEO, **secured},
    )
    async def track(request: Request, options: Annotated[ClipOptions, Query()]) -> Response:
        return await clips.run(partial(answer_clip, model, *await read_request(request, options)))

    @api.get("/healthz", summary="Whether the models are ready", responses=_faults(503))
    async def healthz() -> Health:
        return health

    @api.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_PAGE / "index.html", headers={"Content-Security-Policy": _PAGE_POLICY})

    api.mount("/page", StaticFiles(directory=_PAGE))
    for kind in (HTTPException, RequestValidationError, OptionError, Exception):
        api.add_exception_handler(kind, partial(_on_fault, health))
    api.add_middleware(_BehindTheGate, health=health)
    description = api.openapi()  # FastAPI keeps it
    description["components"]["securitySchemes"] = _KEY_SCHEMES if has_key else {}
    description["paths"]["/metrics"] = {"get": _METRICS | secured}  # the gate answers it
    return api


def _handler(model: Reconstructor, route: Route, run: Runner) -> Callable[..., Any]:
    async def handle(request: Request, options: Annotated[Options, Query()]) -> Response:
        return await run(partial(answer, model, route, *await read_request(request, options)))

    return handle


async def _on_fault(health: Health, request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        cause = error.detail
        if error.status_code in (404, 405):
            cause += f". POST an image to one of {', '.join(ROUTES)}, "
            cause += f"or a video to {TRACK}, or see /docs."
        return fault_response(error.status_code, cause, health, error.headers)
    if isinstance(error, RequestValidationError):
        error = explain(error.errors(), ClipOptions if request.scope["path"] == TRACK else Options)
    if isinstance(error, OptionError):
        return fault_response(422, str(error), health, option=error.option)
    return fault_response(500, f"raybody failed with {type(error).__name__}.", health)


class _BehindTheGate:
    """Refuses what did not pass the proxy's gate, and names the model in every answer."""

    def __init__(self, app: ASGIApp, health: Health) -> None:
        self._app, self._health = app, health

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_model(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._health.as_headers())
            await send(message)

        app = self._app
        if scope["type"] == "http" and not scope.get(GATE_MARK):
            app = fault_response(503, NO_GATE, self._health)
        await app(scope, receive, send_with_model)


def _success(media_types: Iterable[str], headers: dict[str, Any]) -> dict[str, Any]:
    files = {"schema": {"type": "string", "format": "binary"}}
    others = sorted(set(media_types) - {"application/json"})
    return {
        "description": "As `format` says. An upload with nobody in it has the status `no_person`.",
        "content": dict.fromkeys([*others, "multipart/form-data"], files),
        "headers": headers,
    }


def _faults(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Fault, "description": _FAULTS[status]} for status in statuses}
