"""Work from several threads, gathered into batches."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from queue import SimpleQueue

import numpy as np


def in_order[Item, Result](
    submit: Callable[[Item], Future[Result]], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """Like Executor.map, but it holds only a few results, since each is a decoded photo."""
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(submit(item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


class Batching:
    """Calls that arrive from other threads while the network is busy run next, as one batch."""

    def __init__(self, network: Callable[..., list[np.ndarray]]) -> None:
        self._network, self._busy = network, threading.Lock()
        self._waiting: SimpleQueue[tuple[tuple[np.ndarray, ...], Future]] = SimpleQueue()

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        answer: Future[list[np.ndarray]] = Future()
        self._waiting.put((inputs, answer))
        with self._busy:
            by_size = defaultdict(list)
            while not self._waiting.empty():
                call = self._waiting.get()
                by_size[call[0][0].shape[1:]].append(call)
            for calls in by_size.values():
                self._run(*zip(*calls, strict=True))
        return answer.result()

    def _run(self, inputs: Sequence[tuple[np.ndarray, ...]], answers: Sequence[Future]) -> None:
        try:
            outputs = self._network(*map(np.concatenate, zip(*inputs, strict=True)))
        except Exception as error:  # each caller raises it
            for answer in answers:
                answer.set_exception(error)
            return
        ends = np.cumsum([len(arrays[0]) for arrays in inputs])[:-1]
        for answer, *own in zip(answers, *(np.split(out, ends) for out in outputs), strict=True):
            answer.set_result(own)
