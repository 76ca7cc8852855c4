"""A raybody server in place of local models: it has the Reconstructor's row methods."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import urllib3
from pydantic import ValidationError

from raybody.errors import EndpointError, ImageError, RaybodyError
from raybody.person import Row, SubjectRow
from raybody.serving.access import KEY_VARIABLE, api_key
from raybody.serving.protocol import (
    MAX_BODY_BYTES,
    MODEL_HEADER,
    TOO_LARGE,
    VIEWS_HEADER,
    Fault,
    Health,
)

_IMAGE_FAULTS = (400, 413, 415)
# A busy server is waited for up to a quarter of an hour, and one that is gone for half a minute.
_PATIENT = urllib3.Retry(
    total=900, connect=9, read=9, other=0, redirect=False, allowed_methods=None,
    status_forcelist=(408, 429, 502, 503, 504), backoff_factor=0.25, backoff_max=5,
    backoff_jitter=0.5, raise_on_status=False,
)  # fmt: skip
_AT_THE_START = _PATIENT.new(total=30, connect=1, read=1)


@dataclass(frozen=True)
class Endpoint:
    url: str
    options: dict[str, Any]
    key: str | None = field(repr=False)
    health: Health
    images_at_once: int = 4

    @classmethod
    def open(cls, url: str, people: str, pose_method: str) -> "Endpoint":
        """Checks the address and the key."""
        if not url.lower().startswith(("http://", "https://")):
            raise RaybodyError(f"--endpoint is {url!r}. Give a URL like http://127.0.0.1:8000.")
        url, key = url.rstrip("/").removesuffix("/v1/reconstruct"), api_key()
        pool = _pool(key, _AT_THE_START)
        try:
            health = Health.model_validate_json(_request(pool, "GET", f"{url}/healthz").data)
        except ValidationError:
            raise RaybodyError(f"{url} is not a raybody server. Check --endpoint.") from None
        _request(pool, "GET", f"{url}/metrics")  # which needs the key
        return cls(url, {"people": people, "pose_method": pose_method}, key, health)

    def predict_row(self, path: str, image: bytes) -> Row:
        try:
            answer = self._post("reconstruct", [image], self.options)
        except ImageError as error:
            return self.error_row(path, error)
        return Row(**answer.json() | {"path": path})

    def error_row(self, path: str, error: RaybodyError) -> Row:
        return Row(path=path, status="error", error=str(error), model_id=self.health.model_id)

    def fuse_row(
        self, subject: str, images: Iterable[bytes], height_cm: float | None
    ) -> SubjectRow:
        fields: dict[str, Any] = {"status": "no_person", "images": 0}
        options = self.options | ({} if height_cm is None else {"height_cm": height_cm})
        try:
            if images := list(images):
                answer = self._post("shape", images, options)
                for person in answer.json()["people"][:1]:
                    views = answer.headers[VIEWS_HEADER]
                    fields = {"status": "ok", "images": views, "shape": person["shape"]}
        except ImageError as error:
            fields |= {"status": "error", "error": str(error)}
        model_id = self.health.model_id
        return SubjectRow(subject=subject, height_cm=height_cm, model_id=model_id, **fields)

    def _post(self, route: str, images: list[bytes], options: dict[str, Any]) -> Any:
        if sum(map(len, images)) > MAX_BODY_BYTES:
            raise ImageError(TOO_LARGE)
        form: list[Any] = [(name, str(value)) for name, value in options.items()]
        form += [("image", (str(number), data)) for number, data in enumerate(images)]
        answer = _request(self._connections, "POST", f"{self.url}/v1/{route}", fields=form)
        if (model_id := answer.headers.get(MODEL_HEADER)) != self.health.model_id:
            raise RaybodyError(
                f"{self.url} now serves the model {model_id}, and this table is from "
                f"{self.health.model_id}. Serve those weights again, or name another OUT."
            )
        return answer

    @cached_property
    def _connections(self) -> urllib3.PoolManager:
        return _pool(self.key, _PATIENT)


def _pool(key: str | None, retries: urllib3.Retry) -> urllib3.PoolManager:
    return urllib3.PoolManager(
        headers={"Authorization": f"Bearer {key}"} if key else {},
        retries=retries,
        timeout=urllib3.Timeout(connect=5, read=150),
        maxsize=16,
    )


def _request(pool: urllib3.PoolManager, method: str, url: str, **body: Any) -> Any:
    try:
        answer = pool.request(method, url, **body)
    except urllib3.exceptions.HTTPError as error:
        raise RaybodyError(
            f"Cannot reach {url}. Check that the server runs, then run the same command again."
        ) from error
    if answer.status == 200:
        return answer
    try:
        cause = Fault.model_validate_json(answer.data).error
    except ValidationError:
        raise RaybodyError(
            f"{url} answered {answer.status}, and not as raybody does. Check --endpoint."
        ) from None
    if answer.status == 401:
        raise RaybodyError(f"{url} refused the API key. Set {KEY_VARIABLE} to the server's.")
    if answer.status in _IMAGE_FAULTS:
        raise ImageError(cause)
    raise (EndpointError if answer.status == 500 else RaybodyError)(f"{url}: {cause}")
