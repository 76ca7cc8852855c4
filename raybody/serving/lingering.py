"""Lets a refusal reach a caller who is still uploading."""

import asyncio
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope

_LINGER_S = 5


class LingeringReceive:
    """A connection that closes with unread bytes is reset, which nginx passes on as a 502."""

    def __init__(self, scope: Scope, receive: Receive) -> None:
        self._receive, self._has_more = receive, True
        asks_to_close = "close" in Headers(scope=scope).get("connection", "").lower()
        self._will_close = asks_to_close or scope["http_version"] == "1.0"

    async def __call__(self) -> Message:
        message = await self._receive()
        self._has_more = message.get("more_body", False)
        return message

    async def discard_rest(self) -> None:
        """On a connection that stays open, uvicorn does so after the answer."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_S):
                while self._will_close and self._has_more:
                    await self()
