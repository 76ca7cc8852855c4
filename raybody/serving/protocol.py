"""What the gate and the replicas agree on. The proxy imports it, so it loads no model code."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, Field
from starlette.responses import Response

DEPLOYMENT = "Reconstruction"
GATE_MARK = "raybody.passed_gate"
MAX_BODY_BYTES = 64 << 20
MAX_IMAGES = 64
MAX_GIVEN_PEOPLE = 256
MAX_CLIP_FRAMES, CLIP_ANSWER_S = 1800, 600
MODEL_HEADER, VIEWS_HEADER, CAVEATS_HEADER = "X-Model-Id", "X-Views", "X-Caveats"
RECONSTRUCT, SHAPE, POSE, TRACK = "/v1/reconstruct", "/v1/shape", "/v1/pose", "/v1/track"
REPLICA_LOST = "A replica was lost. Try again."
TOO_LARGE = f"The upload is over the server's limit of {MAX_BODY_BYTES >> 20} MiB. Save it smaller."
_HEALTH_HEADERS = {
    "model_id": MODEL_HEADER,
    "body_model": "X-Body-Model",
    "quality": "X-Quality",
    "device": "X-Device",
}


class Fault(BaseModel, protected_namespaces=()):
    status: Literal["error"] = "error"
    error: str = Field(description="The cause, and how to fix it.")
    option: str | None = Field(None, description="The option that is wrong, if one is.")
    model_id: str | None = Field(None, description="Null until a replica has answered.")


class Health(BaseModel, protected_namespaces=()):
    """Replicas put it in the headers of every answer, so the gate knows it while they are busy."""

    status: Literal["ok"] = "ok"
    model_id: str
    body_model: str
    quality: str
    device: str | None = Field(None, description="With the precision, as in `cpu int8`.")

    def as_headers(self) -> dict[str, str]:
        fields = self.model_dump(exclude_none=True)
        return {header: fields[name] for name, header in _HEALTH_HEADERS.items() if name in fields}

    @classmethod
    def from_headers(cls, headers: Mapping[str, str]) -> "Health":
        return cls.model_validate({name: headers.get(one) for name, one in _HEALTH_HEADERS.items()})


def fault_response(
    status: int,
    message: str,
    health: Health | None,
    headers: Mapping[str, str] | None = None,
    option: str | None = None,
) -> Response:
    model_id = health.model_id if health else None
    cause = message.encode(errors="backslashreplace").decode()
    body = Fault(error=cause, option=option, model_id=model_id)
    headers = {**(headers or {}), **(health.as_headers() if health else {})}
    return Response(body.model_dump_json(), status, headers, "application/json")
