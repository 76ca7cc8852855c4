"""How many requests a proxy lets wait. Serve's own `max_queued_requests` lets hundreds through."""

import time
from collections import deque

LONGEST_WAIT_S = 3
_FEWEST = 32


class Admission:
    """As many as were answered in the last few seconds, so it follows the replicas' real speed."""

    def __init__(self) -> None:
        self.in_hand = 0
        self._answered_at = deque[float]()

    def note_answer(self) -> None:
        self._answered_at.append(time.monotonic())

    def is_full(self) -> bool:
        while self._answered_at and self._answered_at[0] < time.monotonic() - LONGEST_WAIT_S:
            self._answered_at.popleft()
        return self.in_hand >= max(_FEWEST, len(self._answered_at))
