"""`raybody serve`."""

import signal
from queue import SimpleQueue
from typing import Annotated

from typer import Option

from raybody.cli import options
from raybody.cli.output import notify, results
from raybody.errors import RaybodyError


def serve(
    host: Annotated[str, Option(help="Any but loopback needs RAYBODY_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535, help="The port to listen on.")] = 8000,
    weights: options.Weights = None,
    quality: options.Quality = "default",
    replicas: Annotated[
        int | None, Option(min=1, help="At most this many.", show_default="one per CPU")
    ] = None,
    device: options.ClusterDevice = "auto",
    verbose: options.Verbose = False,
) -> None:
    """Answer HTTP requests, with a web page at /. SIGHUP loads --weights again."""
    from raybody.serving.local import local_server

    url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    with local_server(host, port, weights, quality, replicas, device, verbose) as deploy:
        notify("Starting the replicas.")
        signals = SimpleQueue[int]()
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda received, _: signals.put(received))
        results.print(f"Serving {deploy()} at {url}. Stop it with Ctrl-C.")
        while signals.get() == signal.SIGHUP:
            try:
                results.print(f"Serving {deploy()} at {url}.")
            except RaybodyError as error:
                notify(f"Error: {error} The old weights still serve.")
