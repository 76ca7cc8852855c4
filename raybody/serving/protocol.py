"""What the gate and the replicas agree on. The proxy imports it, so it loads no model code."""

from typing import Literal

from pydantic import BaseModel, Field
from starlette.responses import Response

DEPLOYMENT = "Reconstruction"
GATE_MARK = "raybody.passed_gate"
MAX_BODY_BYTES = 64 << 20
MAX_IMAGES = 64
MODEL_HEADER, VIEWS_HEADER = "X-Model-Id", "X-Views"
TOO_LARGE = f"The upload is over the server's limit of {MAX_BODY_BYTES >> 20} MiB. Save it smaller."


class Fault(BaseModel, protected_namespaces=()):
    status: Literal["error"] = "error"
    error: str = Field(description="The cause, and how to fix it.")
    model_id: str | None = Field(None, description="Null until a replica has answered.")


def fault_response(
    status: int, message: str, model_id: str | None, headers: dict[str, str] | None = None
) -> Response:
    body = Fault(error=message.encode(errors="backslashreplace").decode(), model_id=model_id)
    headers = (headers or {}) | ({MODEL_HEADER: model_id} if model_id else {})
    return Response(body.model_dump_json(), status, headers, "application/json")
