"""A replica's thread for clips. They take minutes, so photos must not queue behind them."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from fastapi import HTTPException, Response

from raybody.serving.protocol import CLIP_ANSWER_S

_MAX_IN_HAND = 2  # one running and one waiting
_MARGIN_S = 20  # before the gate gives up, so that the client hears why
_BUSY = "The server is busy with other clips. Try again shortly."
_TOO_SLOW = "The server cannot finish this clip in time. Trim it, or use `raybody track`."


class Deadline:
    def __init__(self) -> None:
        self._ends_at = time.monotonic() + CLIP_ANSWER_S - _MARGIN_S
        self.is_abandoned = threading.Event()

    def check(self) -> None:
        """Call for every frame: a thread cannot be stopped from outside."""
        if self.is_abandoned.is_set() or time.monotonic() > self._ends_at:
            raise HTTPException(413, _TOO_SLOW)


class ClipLane:
    def __init__(self) -> None:
        self._thread, self._in_hand = ThreadPoolExecutor(1), 0

    async def run(self, job: Callable[[Deadline], Response]) -> Response:
        if self._in_hand == _MAX_IN_HAND:
            raise HTTPException(503, _BUSY, {"Retry-After": "10"})
        deadline = Deadline()
        self._in_hand += 1
        try:
            return await asyncio.wrap_future(self._thread.submit(job, deadline))
        finally:  # also when the client has gone, and Serve cancels this
            deadline.is_abandoned.set()
            self._in_hand -= 1
