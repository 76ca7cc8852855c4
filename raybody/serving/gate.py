"""Runs inside Serve's proxy, which would otherwise buffer any body from anyone.

It checks the caller, bounds the uploads and the queue, and turns the proxy's refusals into JSON.
"""

import asyncio
import secrets
import time
from contextlib import suppress

from ray import serve
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from raybody.cluster import ray_internals
from raybody.errors import RaybodyError
from raybody.serving.access import allowed_origins, key_for, why_not_local
from raybody.serving.admission import Admission
from raybody.serving.lingering import LingeringReceive
from raybody.serving.metrics import Metrics
from raybody.serving.protocol import (
    CAVEATS_HEADER,
    CLIP_ANSWER_S,
    DEPLOYMENT,
    GATE_MARK,
    MAX_BODY_BYTES,
    MODEL_HEADER,
    REPLICA_LOST,
    TOO_LARGE,
    TRACK,
    VIEWS_HEADER,
    Health,
    fault_response,
)

# Each proxy inherits these from the controller. They also keep uploads out of Ray's object store,
# which can be backed by a disk.
PROXY_SETTINGS = ray_internals.proxy_settings(f"{__name__}.middlewares", 2 * MAX_BODY_BYTES)

_MAX_HELD_BYTES = 8 * MAX_BODY_BYTES
_UPLOAD_S, _PAUSE_S, _ANSWER_S, _HEALTH_S = 300, 20, 120, 1
_FORWARDED_HEADERS = (b"host", b"content-type", b"content-length", b"if-none-match")
_BUSY = "The server is busy. Try again shortly."
_HEADERS_TO_EXPOSE = (
    MODEL_HEADER, VIEWS_HEADER, CAVEATS_HEADER, "Retry-After", "Content-Disposition",
)  # fmt: skip
_HEADERS_TO_ADD = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class _Refusal(Exception):
    """Its arguments are the status and the message."""


def middlewares() -> list[Middleware]:
    """Serve puts the last one outermost. A browser's preflight carries no key."""
    cors = Middleware(
        CORSMiddleware,
        allow_origins=(origins := allowed_origins()),
        allow_methods=("GET", "POST"),
        allow_headers=("Authorization", "X-API-Key"),
        expose_headers=_HEADERS_TO_EXPOSE,
    )
    return [Middleware(Gate), cors] if origins else [Middleware(Gate)]


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self._app, self._held_bytes = app, 0
        self._health: Health | None = None  # from a replica's last answer
        self._key, self._closed_because = None, None
        try:
            self._key = key_for(ray_internals.serve_host())
        except RaybodyError as error:
            self._closed_because = str(error)
        self._metrics, self._admission = Metrics(), Admission()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        started, receive = time.monotonic(), LingeringReceive(scope, receive)
        with self._metrics.in_flight.track_inprogress():
            try:
                messages = await self._answer(scope, receive)
            except _Refusal as refusal:
                await receive.discard_rest()
                status, cause = refusal.args
                headers = _HEADERS_TO_ADD.get(status)
                messages = _messages(fault_response(status, cause, self._health, headers))
        self._metrics.record(scope["path"], messages[0]["status"], time.monotonic() - started)
        for message in messages:
            await send(message)
        return None

    async def _answer(self, scope: Scope, receive: Receive) -> list[Message]:
        path, headers = scope["path"], Headers(scope=scope)
        if self._closed_because:
            raise _Refusal(401, self._closed_because)
        if self._key and not _is_public(scope) and not self._has_key(headers):
            raise _Refusal(
                401, "The API key is missing or wrong. Send `Authorization: Bearer KEY`."
            )
        if not self._key and (cause := why_not_local(headers.get("host"), headers.get("origin"))):
            raise _Refusal(403, cause)
        if path == "/metrics" and scope["method"] == "GET":
            return _messages(
                self._metrics.response(self._health.model_id if self._health else None)
            )
        if path == "/healthz" and scope["method"] == "GET":
            return await self._check_health(scope, receive)
        if scope["method"] in ("GET", "HEAD"):
            return await self._forward(scope, [], receive, _ANSWER_S)
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise _Refusal(413, TOO_LARGE)
        chunks: list[bytes] = []
        try:
            await self._read_body(receive, chunks)
            return await self._forward_if_there_is_room(scope, chunks, receive)
        finally:
            self._held_bytes -= sum(map(len, chunks))
            chunks.clear()

    def _has_key(self, headers: Headers) -> bool:
        given = headers.get("authorization", "").partition(" ")[2], headers.get("x-api-key", "")
        return any(secrets.compare_digest(one.encode(), str(self._key).encode()) for one in given)

    async def _read_body(self, receive: Receive, chunks: list[bytes]) -> None:
        size, has_more, deadline = 0, True, time.monotonic() + _UPLOAD_S
        while has_more:
            try:
                async with asyncio.timeout(min(_PAUSE_S, deadline - time.monotonic())):
                    message = await receive()
            except TimeoutError:
                raise _Refusal(408, "The upload stalled. Send it again.") from None
            if message["type"] == "http.disconnect":
                raise _Refusal(400, "The upload broke off.")
            chunks.append(chunk := message.get("body", b""))
            size, has_more = size + len(chunk), message.get("more_body", False)
            self._held_bytes += len(chunk)
            if size > MAX_BODY_BYTES:
                raise _Refusal(413, TOO_LARGE)
            if self._held_bytes > _MAX_HELD_BYTES:
                raise _Refusal(503, _BUSY)

    async def _forward_if_there_is_room(
        self, scope: Scope, chunks: list[bytes], receive: Receive
    ) -> list[Message]:
        if self._admission.is_full():
            raise _Refusal(503, _BUSY)
        seconds = CLIP_ANSWER_S if scope["path"] == TRACK else _ANSWER_S
        self._admission.in_hand += 1
        try:
            answer = await self._forward(scope, chunks, receive, seconds)
        finally:
            self._admission.in_hand -= 1
        if answer[0]["status"] == 200:
            self._admission.note_answer()
        return answer

    async def _forward(
        self, scope: Scope, chunks: list[bytes], receive: Receive, seconds: float
    ) -> list[Message]:
        """Holds the answer until it is whole, so that a replica's death cannot cut it short."""
        request: Message = {"type": "http.request", "body": b"".join(chunks)}
        waiting, answer = [request], list[Message]()

        async def replay() -> Message:
            while not waiting:
                if (message := await receive())["type"] == "http.disconnect":
                    return message
            return waiting.pop()

        async def collect(message: Message) -> None:
            answer.append(message)

        # Serve obeys headers of its own, and logs the request's id.
        headers = [pair for pair in scope["headers"] if pair[0] in _FORWARDED_HEADERS]
        headers.append((b"x-request-timeout-seconds", str(seconds).encode()))
        try:
            await self._app({**scope, "headers": headers, GATE_MARK: True}, replay, collect)
        finally:
            request["body"] = b""  # a refusal leaves Serve's frames in a reference cycle
        if len(answer) < 2 or answer[-1].get("more_body"):
            raise _Refusal(503, REPLICA_LOST)
        if MODEL_HEADER in (answered := Headers(raw=list(answer[0]["headers"]))):
            self._health = Health.from_headers(answered)
        elif answer[0]["status"] in (408, 503):
            raise _Refusal(503, _BUSY)
        elif answer[0]["status"] == 404:
            raise _Refusal(503, "The models are not deployed yet. Try again shortly.")
        return answer

    async def _check_health(self, scope: Scope, receive: Receive) -> list[Message]:
        """Replicas that are too busy to answer are healthy, so then the controller is asked."""
        with suppress(_Refusal):
            return await self._forward(scope, [], receive, _HEALTH_S)
        replicas = await asyncio.to_thread(_running_replicas)
        if not (replicas and self._health):
            raise _Refusal(503, "No replica is ready. On a cluster, see `serve status`.")
        return _messages(JSONResponse(self._health.model_dump(), 200, self._health.as_headers()))


def _is_public(scope: Scope) -> bool:
    """A browser cannot send a key when it opens a page, and a load balancer has none."""
    path = scope["path"]
    return scope["method"] in ("GET", "HEAD") and (
        path in ("/", "/docs", "/openapi.json", "/healthz", "/-/healthz")
        or path.startswith(("/page/", "/static-offline-docs/"))
    )


def _running_replicas() -> int:
    deployments = (app.deployments.get(DEPLOYMENT) for app in serve.status().applications.values())
    return sum(one.replica_states.get("RUNNING", 0) for one in deployments if one)  # type: ignore[call-overload]


def _messages(response: Response) -> list[Message]:
    start = {"status": response.status_code, "headers": response.raw_headers}
    return [
        {"type": "http.response.start", **start},
        {"type": "http.response.body", "body": response.body},
    ]
