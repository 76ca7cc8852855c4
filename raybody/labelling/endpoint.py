"""A raybody server as a job's backend."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import tenacity
import urllib3
from pydantic import ValidationError

from raybody import cluster
from raybody.errors import EvidenceError, ImageError, RaybodyError, UnlabelledError
from raybody.io.images import load_photo
from raybody.labelling.backend import Actors
from raybody.labelling.digest import UNKNOWN_DEVICE
from raybody.labelling.subjects import Subject
from raybody.perception.given_people import NOTHING_GIVEN, Given
from raybody.records.person import Row, SubjectRow
from raybody.serving.access import KEY_VARIABLE, api_key
from raybody.serving.protocol import (
    MAX_BODY_BYTES,
    MAX_IMAGES,
    RECONSTRUCT,
    REPLICA_LOST,
    SHAPE,
    TOO_LARGE,
    VIEWS_HEADER,
    Fault,
    Health,
)
from raybody.shape.known import Known

_ACTORS = 4
_IMAGE_FAULTS = (400, 413, 415)
_BUSY = (408, 429, 502, 503, 504)
_BUSY_PATIENCE_S, _GONE_PATIENCE_S = 900, 30
_MAX_REPLICAS_LOST = 3  # by one request, which may be what kills them


@dataclass(frozen=True)
class Endpoint:
    url: str
    options: dict[str, Any]
    key: str | None = field(repr=False)
    health: Health
    images_at_once: int = 4

    @classmethod
    def open(cls, url: str, people: str, pose_method: str, masks: bool = False) -> "Endpoint":
        """Checks the address and the key."""
        if not url.lower().startswith(("http://", "https://")):
            raise RaybodyError(f"--endpoint is {url!r}. Give a URL like http://127.0.0.1:8000.")
        url, key = url.rstrip("/").removesuffix(RECONSTRUCT), api_key()
        pool = _pool(key)
        try:
            answer = _request(pool, "GET", f"{url}/healthz", patience=0.05)
            health = Health.model_validate_json(answer.data)
        except ValidationError:
            raise RaybodyError(f"{url} is not a raybody server. Check --endpoint.") from None
        _request(pool, "GET", f"{url}/metrics")  # which needs the key
        options = {"people": people, "pose_method": pose_method}
        return cls(url, options | ({"masks": "true"} if masks else {}), key, health)

    @property
    def model_id(self) -> str:
        return self.health.model_id

    @property
    def body_model(self) -> str:
        return self.health.body_model

    @property
    def quality(self) -> str:
        return self.health.quality

    def check(self, subjects: list[Subject]) -> None:
        for subject in subjects:
            sizes = [file.size for file in subject.files]
            if len(sizes) > MAX_IMAGES or sum(sizes) > MAX_BODY_BYTES:
                raise RaybodyError(
                    f"{subject.name} has more than the {MAX_IMAGES} photos or "
                    f"{MAX_BODY_BYTES >> 20} MiB that a server takes at once. "
                    "Keep the best, or leave --endpoint out."
                )

    def actors(
        self, resources: cluster.Cluster, device: cluster.Device, most: int | None
    ) -> Actors:
        """They claim no CPU: they mostly wait, and the server may hold all of this cluster's."""
        return Actors("cpu", most or _ACTORS, most or _ACTORS)

    def pretrained_files(self, device: str) -> list[Path]:
        return []

    def start(self, device: str) -> "Endpoint":
        return self

    def device_and_precision(self, device: str) -> str:
        return self.health.device or UNKNOWN_DEVICE

    @staticmethod
    def prepare_image(data: bytes) -> bytes:
        return data

    @staticmethod
    def prepare_view(data: bytes) -> bytes:
        """The server refuses all of a person's photos if one is damaged."""
        load_photo(data)
        return data

    def predict_row(self, path: str, image: bytes, *, given: Given = NOTHING_GIVEN) -> Row:
        as_json = {
            name: json.dumps(np.asarray(value).tolist())
            for name, value in vars(given).items()
            if value is not None
        }
        try:
            answer = self._post(RECONSTRUCT, [image], self.options | as_json)
        except ImageError as error:
            return Row.failed(path, error, self.model_id)
        return Row(**answer.json() | {"path": path})

    def fuse_row(
        self, subject: str, images: Iterable[tuple[str, bytes]], known: Known
    ) -> SubjectRow:
        fields: dict[str, Any] = {"status": "no_person", "images": 0}
        options = self.options | {name: value for name, value in vars(known).items() if value}
        views = list(images)
        try:
            if views:
                answer = self._post(SHAPE, [data for _, data in views], options)
                for person in answer.json()["people"][:1]:
                    count = answer.headers[VIEWS_HEADER]
                    fields = {"status": "ok", "images": count, "shape": person["shape"]}
        except ImageError as error:
            fields |= {"status": "error", "error": str(error)}
        except EvidenceError as error:  # the server counts the images, and knows no names
            named = re.sub(r"Image (\d+)", lambda image: views[int(image[1]) - 1][0], str(error))
            raise EvidenceError(named, error.option) from error
        return SubjectRow(subject=subject, model_id=self.model_id, **vars(known), **fields)

    def _post(self, route: str, images: list[bytes], options: dict[str, Any]) -> Any:
        if sum(map(len, images)) > MAX_BODY_BYTES:
            raise UnlabelledError(f"{TOO_LARGE} A run without --endpoint takes it.")
        form: list[Any] = [(name, str(value)) for name, value in options.items()]
        form += [("image", (str(number), data)) for number, data in enumerate(images)]
        answer = _request(self._connections, "POST", f"{self.url}{route}", fields=form)
        if any(answer.headers.get(name) != one for name, one in self.health.as_headers().items()):
            raise RaybodyError(
                f"{self.url} no longer serves {self.health.model_id} at {self.health.quality} "
                "quality on the device that this job began with. Run the same command again."
            )
        return answer

    @cached_property
    def _connections(self) -> urllib3.PoolManager:
        return _pool(self.key)


def _pool(key: str | None) -> urllib3.PoolManager:
    return urllib3.PoolManager(
        headers={"Authorization": f"Bearer {key}"} if key else {},
        retries=False,
        timeout=urllib3.Timeout(connect=5, read=150),
        maxsize=16,
    )


def _request(
    pool: urllib3.PoolManager, method: str, url: str, patience: float = 1.0, **body: Any
) -> Any:
    losses = 0

    def has_waited_enough(state: Any) -> bool:
        nonlocal losses
        is_gone = state.outcome.failed
        losses += not is_gone and REPLICA_LOST.encode() in state.outcome.result().data
        limit_s = patience * (_GONE_PATIENCE_S if is_gone else _BUSY_PATIENCE_S)
        return state.seconds_since_start > limit_s or losses == _MAX_REPLICAS_LOST

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(urllib3.exceptions.HTTPError)
        | tenacity.retry_if_result(lambda answer: answer.status in _BUSY),
        wait=tenacity.wait_random_exponential(0.5, min=0.5, max=15),
        stop=has_waited_enough,
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )
    try:
        answer = retrying(pool.request, method, url, **body)
    except urllib3.exceptions.HTTPError as error:
        raise RaybodyError(
            f"Cannot reach {url}. Check that the server runs, then run the same command again."
        ) from error
    if answer.status == 200:
        return answer
    try:
        fault = Fault.model_validate_json(answer.data)
    except ValidationError:
        raise RaybodyError(
            f"{url} answered {answer.status}, and not as raybody does. Check --endpoint."
        ) from None
    cause = fault.error
    if answer.status == 401:
        raise RaybodyError(f"{url} refused the API key. Set {KEY_VARIABLE} to the server's.")
    if answer.status in _IMAGE_FAULTS:
        raise ImageError(cause)
    if fault.option in ("mass_kg", "image"):
        raise EvidenceError(cause, fault.option)
    is_this_image = answer.status == 500 or cause == REPLICA_LOST
    raise (UnlabelledError if is_this_image else RaybodyError)(f"{url}: {cause}")
