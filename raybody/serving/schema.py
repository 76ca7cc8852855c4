"""What the server takes and answers. The rows are the records', less what a route skips."""

import json
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, create_model

from raybody.errors import RaybodyError
from raybody.export.units import Units
from raybody.perception.given_people import Given
from raybody.pose.estimator import PoseMethod
from raybody.reconstruct import People
from raybody.records.person import Person, Row, Sex, Shape
from raybody.serving.protocol import MAX_GIVEN_PEOPLE, MAX_IMAGES
from raybody.shape.height import parse_height
from raybody.shape.known import parse_sex
from raybody.shape.mass import parse_mass

POSE_FIELDS = (
    "keypoints_2d", "keypoint_confidence", "occluded", "keypoints_3d",
    "global_orient", "body_pose", "transl",
)  # fmt: skip
_NULL: Any = (None, None)
_AS_TEXT = WithJsonSchema({"type": "string"})


def _typed(parse: Callable[[str], Any]) -> BeforeValidator:
    """An option as people type it, read by the command line's parser."""

    def read(text: Any) -> Any:
        try:
            return None if text is None else parse(str(text))
        except RaybodyError as error:
            raise ValueError(str(error)) from None

    return BeforeValidator(read)


def _parse_people(text: str) -> list[Any]:
    try:
        people = json.loads(text, parse_int=float)
    except ValueError, RecursionError:
        people = None
    if not isinstance(people, list):
        raise RaybodyError("Give boxes and keypoints as JSON lists, such as [[10, 20, 110, 320]].")
    if len(people) > MAX_GIVEN_PEOPLE:
        raise RaybodyError(f"There are {len(people)} people. Give at most {MAX_GIVEN_PEOPLE}.")
    return people


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    people: People = Field("all", description="Everyone, or only the main person, which is faster.")
    person: str = Field(
        None,  # type: ignore[assignment]
        pattern=r"^[0-9]{1,3}(,[0-9]{1,3})*$",
        max_length=4 * MAX_IMAGES,
        description="Who is picked, as a place in `people`: 0, the largest, by default. "
        "For several images, give one number each, as in `2,0`. "
        "With `boxes` or `keypoints`, it is a place among those.",
    )
    height_cm: Annotated[float, _typed(parse_height), _AS_TEXT] = Field(
        None,  # type: ignore[assignment]  # a query has no way to say null
        description="The picked person's height: 172, 1,72 m or 5'8\". It narrows every interval.",
    )
    mass_kg: Annotated[float, _typed(parse_mass), _AS_TEXT] = Field(
        None,  # type: ignore[assignment]
        description="Their weight: 68, 68,5 kg, 150 lb or 10 st 10. It narrows every girth.",
    )
    sex: Annotated[Sex, _typed(parse_sex)] = Field(None, description="Their sex.")  # type: ignore[arg-type]
    boxes: Annotated[Any, _typed(_parse_people), _AS_TEXT] = Field(
        None,
        description="Your own people in one image, as JSON: `[[x1, y1, x2, y2]]` in pixels. Each "
        "is answered once, in `people` or `skipped`, with its place as `annotation_id`.",
    )
    keypoints: Annotated[Any, _typed(_parse_people), _AS_TEXT] = Field(
        None,
        description="For each person, COCO's 17 times `[x, y, confidence]`, as JSON. "
        "They steer the pose, and stand in for missing `boxes`.",
    )
    focal_length: float = Field(None, description="In pixels, in place of EXIF's.")  # type: ignore[assignment]
    masks: bool = Field(False, description="Whether each person gets a `mask`.")
    pose_method: PoseMethod = Field("learned", description="`multiview` is the pose paper's.")
    format: Literal["json", "glb", "png", "overlay", "csv", "table", "all"] = Field(
        "json",
        description="The row, the picked person's mesh, a preview, the bodies over the photo, "
        "the picked person's measurements for a spreadsheet or as text to show, "
        "or all of them as form data in parts with those names. "
        "If nobody is found, the answer is always the row.",
    )
    units: Units = Field("metric", description="Of `csv`, `table` and `png`. The row is metric.")
    frame: Literal["camera", "upright"] = Field(
        "camera", description="Where the mesh is: as the camera saw it, or upright on the floor."
    )

    @property
    def given(self) -> Given:
        return Given(self.boxes, self.keypoints, self.focal_length)

    @property
    def picks(self) -> list[int]:
        """Empty if nobody is picked: a height then vouches for the largest person found."""
        return [int(number) for number in self.person.split(",")] if self.person else []


class ClipOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    person: int = Field(
        None,  # type: ignore[assignment]
        description="The id of the only track to give. 0 is the main person.",
    )
    height_cm: Annotated[float, _typed(parse_height), _AS_TEXT] = Field(
        None,  # type: ignore[assignment]
        description="Their height, or the main person's: 172, 1,72 m or 5'8\".",
    )
    focal_length: float = Field(None, description="In pixels.")  # type: ignore[assignment]
    format: Literal["json", "glb", "bvh", "npz", "csv", "scene", "mp4", "all"] = Field(
        "json",
        description="The row; the first track's animated mesh, motion, parameters in AMASS's "
        "layout, or joint angles and positions; a GLB of everyone; the bodies over the video; or "
        "all, for every track, as form data. If nobody is found, the answer is always the row.",
    )


def _row_of(name: str, **changed: Any) -> type[Row]:
    person: Any = create_model(f"{name}Person", __base__=Person, **changed)
    return create_model(f"{name}Row", __base__=Row, people=(list[person], []))


ShapeRow = _row_of("Shape", **dict.fromkeys(POSE_FIELDS, _NULL))
PoseRow = _row_of("Pose", shape=(create_model("Betas", __base__=Shape, measurements=_NULL), ...))
