"""What the server takes and answers. The rows are the records', less what a route skips."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from raybody.pose.estimator import PoseMethod
from raybody.reconstruct import People
from raybody.records.person import Person, Row, Shape
from raybody.shape.height import ADULT_CM

_POSE_FIELDS = (
    "keypoints_2d", "keypoint_confidence", "occluded", "keypoints_3d",
    "global_orient", "body_pose", "transl",
)  # fmt: skip
_NULL: Any = (None, None)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    people: People = Field("all", description="Everyone, or only the main person, which is faster.")
    height_cm: float = Field(
        None,  # type: ignore[assignment]  # a query has no way to say null
        ge=ADULT_CM[0],
        le=ADULT_CM[1],
        description="The largest person's height. It narrows every interval.",
    )
    pose_method: PoseMethod = Field("learned", description="`multiview` is the pose paper's.")
    format: Literal["json", "glb", "png", "all"] = Field(
        "json",
        description="The row, the largest person's mesh, a preview, or all three as form data "
        "with the parts json, glb and png. "
        "If nobody is found, the answer is always the row.",
    )


def _row_of(name: str, **changed: Any) -> type[Row]:
    person: Any = create_model(f"{name}Person", __base__=Person, **changed)
    return create_model(f"{name}Row", __base__=Row, people=(list[person], []))


ShapeRow = _row_of("Shape", **dict.fromkeys(_POSE_FIELDS, _NULL))
PoseRow = _row_of("Pose", shape=(create_model("Betas", __base__=Shape, measurements=_NULL), ...))
