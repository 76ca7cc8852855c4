"""Runs functions on the cluster, and hears back from them."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import ray
from ray.exceptions import NodeDiedError, RayError, RayTaskError, TaskUnschedulableError
from ray.util.queue import Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raybody.errors import RaybodyError


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    call: Any = ray.remote(num_cpus=1)(lambda function, item: function(item))
    shared = ray.put(function)
    return _results([call.remote(shared, item) for item in items])


def parallel_map_with_faults[Item, Result](
    function: Callable[[Item, Callable[[str, str], None]], Result],
    items: Iterable[Item],
    on_fault: Callable[[str, str], None],
) -> list[Result]:
    """`function` also gets a callback for a name and its fault. Those reach `on_fault` here."""

    def with_faults(item: Item) -> tuple[Result, dict[str, str]]:
        faults: dict[str, str] = {}
        return function(item, faults.__setitem__), faults

    outcomes = parallel_map(with_faults, items)
    for _, faults in outcomes:
        for name, reason in faults.items():
            on_fault(name, reason)
    return [result for result, _ in outcomes]


def on_this_node[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """Wherever it is called, the function runs on this node, and so sees this node's disk."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    # An actor, so that no call waits for a process to start.
    actor: Any = ray.remote(_Caller).options(num_cpus=0, scheduling_strategy=here).remote()
    return lambda *args: _results([actor.call.remote(function, *args)])[0]


class _Caller:
    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        return function(*args)


def _results(calls: list[ray.ObjectRef]) -> list[Any]:
    try:
        return ray.get(calls)
    except RayTaskError as error:
        raise (error.cause if isinstance(error.cause, RaybodyError) else error) from None


def live_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def holds_on(nodes: Iterable[dict[str, Any]], check: Callable[[], bool]) -> bool:
    """Asks each node, even a busy one, in a process that ends afterwards."""
    ask: Any = ray.remote(num_cpus=0, max_calls=1)(lambda: check())
    pins = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes]
    answers = []
    for answer in [ask.options(scheduling_strategy=pin).remote() for pin in pins]:
        with suppress(NodeDiedError, TaskUnschedulableError):  # a node that left has no say
            answers.append(ray.get(answer))
    return all(answers)


@contextmanager
def messages_to(handle: Callable[[Any], None]) -> Iterator[Queue]:
    """A queue for workers to put on, whose messages reach `handle` in this process.

    If Ray kills the queue, as it does when memory runs out, the workers fail and say so.
    """
    queue = Queue(actor_options={"num_cpus": 0})

    def relay() -> None:
        with suppress(RayError):
            while (message := queue.get()) is not None:
                handle(message)

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield queue
    finally:
        with suppress(RayError):
            queue.put(None)
        thread.join()
