"""One proxy's requests, for Prometheus."""

import prometheus_client as prometheus
from starlette.responses import Response

from raybody.serving.protocol import POSE, RECONSTRUCT, SHAPE, TRACK

_BUCKETS_S = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_ROUTES = (RECONSTRUCT, SHAPE, POSE, TRACK, "/healthz")


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = prometheus.CollectorRegistry()
        self.in_flight = prometheus.Gauge(
            "raybody_requests_in_flight", "Requests not yet answered", registry=registry
        )
        self._answers = prometheus.Counter(
            "raybody_requests", "Answers", ("route", "status"), registry=registry
        )
        self._seconds = prometheus.Histogram(
            "raybody_request_seconds", "Time to a 200", ("route",), registry=registry,
            buckets=_BUCKETS_S,
        )  # fmt: skip
        self._model = prometheus.Info("raybody_model", "The last to answer", registry=registry)

    def record(self, path: str, status: int, seconds: float) -> None:
        route = path if path in _ROUTES else "other"  # or clients could add series without end
        self._answers.labels(route, status).inc()
        if status == 200:
            self._seconds.labels(route).observe(seconds)

    def response(self, model_id: str | None) -> Response:
        self._model.info({"model_id": model_id or ""})
        text = prometheus.generate_latest(self._registry)
        return Response(text, media_type=prometheus.CONTENT_TYPE_LATEST)
