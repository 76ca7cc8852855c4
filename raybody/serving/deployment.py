"""The Serve application: replicas that hold the models. serve.yaml names `build`."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from fastapi import FastAPI, Response
from pydantic import BaseModel, Field, ValidationError
from ray import serve

from raybody.cluster import ray_internals
from raybody.errors import RaybodyError
from raybody.reconstruct import Reconstructor, model_id
from raybody.runtime import IMAGES_ON_A_GPU, Runtime
from raybody.serving import gate
from raybody.serving.access import key_for
from raybody.serving.api import NO_GATE, create_api
from raybody.serving.protocol import DEPLOYMENT, Health
from raybody.shape.estimator import Quality
from raybody.weights import Weights

Job = Callable[[], Response]

_BATCH_ON_A_CPU = 2


class Settings(BaseModel, extra="forbid"):
    weights: str | None = None
    quality: Quality = "default"
    min_replicas: int = Field(2, ge=1)
    max_replicas: int = Field(8, ge=1)
    cpus_per_replica: float = Field(1, ge=0)
    gpus_per_replica: float = Field(0, ge=0, le=1)

    @property
    def batch_size(self) -> int:
        return IMAGES_ON_A_GPU if self.gpus_per_replica else _BATCH_ON_A_CPU


@serve.ingress()
class Reconstruction:
    def __init__(self, settings: Settings, expected_model: str) -> None:
        self._has_key = _checked_access()
        device = "cuda" if settings.gpus_per_replica else "cpu"
        model = Reconstructor(
            weights=settings.weights, device=device, threads=1, quality=settings.quality
        )
        if model.model_id != expected_model:
            raise RaybodyError(
                f"The weights in {settings.weights} have changed. "
                "Put new weights in a new folder, and deploy that."
            )
        model.load_all()
        self._model, self._quality = model, settings.quality
        self._device = Runtime(device).device_and_precision
        self._threads = ThreadPoolExecutor(model.images_at_once)
        self._run_batch.set_max_batch_size(settings.batch_size)  # type: ignore[attr-defined]
        self.check_health()

    def __serve_build_asgi_app__(self) -> FastAPI:
        model = self._model
        health = Health(
            model_id=model.model_id,
            body_model=model.body.id,
            quality=self._quality,
            device=self._device,
        )
        return create_api(model, health, self._run, self._has_key)

    def check_health(self) -> None:
        """Runs a network, so that a replica whose GPU has failed is replaced."""
        self._model.lift(np.arange(1.0, 52).reshape(1, 17, 3), "learned")

    async def _run(self, job: Job) -> Response:
        return (await self._run_batch(job)).result()

    @serve.batch(batch_wait_timeout_s=0, max_concurrent_batches=2)
    async def _run_batch(self, jobs: list[Job]) -> list[asyncio.Future[Response]]:
        """Each request gets its own outcome, so that a bad image fails no other."""
        futures = [asyncio.wrap_future(self._threads.submit(job)) for job in jobs]
        await asyncio.wait(futures)
        return futures


def build(arguments: dict[str, Any]) -> serve.Application:
    """Fails before any replica is replaced, if the settings or the weights are unusable."""
    try:
        settings = Settings(**arguments)
    except ValidationError as error:
        problem = error.errors()[0]
        raise RaybodyError(
            f"args.{problem['loc'][0]}: {problem['msg']}. "
            f"The settings are {', '.join(Settings.model_fields)}."
        ) from None
    deployment = serve.deployment(
        name=DEPLOYMENT,
        ray_actor_options={
            "num_cpus": settings.cpus_per_replica,
            "num_gpus": settings.gpus_per_replica,
        },
        autoscaling_config={
            "min_replicas": min(settings.min_replicas, settings.max_replicas),
            "max_replicas": settings.max_replicas,
            "target_ongoing_requests": settings.batch_size,
            "look_back_period_s": 15,
            "upscale_delay_s": 5,
        },
        max_ongoing_requests=2 * settings.batch_size,
        max_queued_requests=1024,
        max_surge_percent=25,
        max_constructor_retry_count=3,
        health_check_period_s=2,
        graceful_shutdown_wait_loop_s=0.5,
        graceful_shutdown_timeout_s=120,
        logging_config={"enable_access_log": False},
    )(Reconstruction)
    return deployment.bind(settings, model_id(Weights.open(settings.weights)))


def _checked_access() -> bool:
    """Whether there is a key. The gate enforces it; this makes `serve status` say what is wrong."""
    if not gate.PROXY_SETTINGS.items() <= os.environ.items():
        raise RaybodyError(NO_GATE)
    return key_for(ray_internals.serve_host()) is not None
