"""What raybody says about an image. These classes define both the JSON and the Parquet schema."""

from typing import Annotated, Any, Literal, TypedDict

import numpy as np
from pydantic import BaseModel, ConfigDict, GetPydanticSchema, field_validator, model_validator
from pydantic_core import core_schema

from raybody.body.measurements import MeasurementName
from raybody.errors import ImageError
from raybody.geometry.camera import Camera
from raybody.io.storage import as_utf8

Sex = Literal["female", "male"]
ShapeCaveat = Literal[
    "no_side_view", "loose_clothes", "cut_off", "views_disagree", "mass_disagrees", "child"
]
SHAPE_ADVICE: dict[ShapeCaveat, str] = {
    "no_side_view": "No picture is from the side, so depth is a guess. Add one.",
    "loose_clothes": "The clothes look loose, and hide the build. Wear close-fitting ones.",
    "cut_off": "Part of the body is outside a picture. Step back until head and feet are in it.",
    "views_disagree": "The pictures disagree. Check that all show one person, in close clothes.",
    "mass_disagrees": "The weight is far from what the pictures show. Check it and its unit.",
    "child": "The proportions are a small child's. The body model is of adults, and may not fit.",
}
Caveat = Literal["cut_off", "hidden", "seated", "side_view", "small", "child", "fragment", "unsure"]
ADVICE: dict[Caveat, str] = {
    "cut_off": SHAPE_ADVICE["cut_off"],
    "hidden": "Much of the body is hidden, so those parts are a guess.",
    "seated": "Sitting or crouching hides the waist and hips. Use a standing photo to measure.",
    "side_view": "The photo is from the side, so widths are a guess. Add one from the front.",
    "small": "The person is small in the photo. Move closer.",
    "child": SHAPE_ADVICE["child"],
    "fragment": "Too little of a human body is seen, so the body is a guess.",
    "unsure": "This may not be a person, or the joints may be somebody else's.",
}


def _array(listed_as: Any, dtype: type) -> GetPydanticSchema:
    """A numpy array in Python, and nested lists of `listed_as` everywhere else."""

    def schema(_: Any, handler: Any) -> core_schema.CoreSchema:
        lists = handler.generate_schema(listed_as)
        return core_schema.no_info_plain_validator_function(
            lambda value: np.asarray(value, dtype),
            json_schema_input_schema=lists,
            serialization=core_schema.plain_serializer_function_ser_schema(
                np.ndarray.tolist, return_schema=lists
            ),
        )

    return GetPydanticSchema(schema)


Vector = Annotated[np.ndarray, _array(list[float], np.float64)]
Points = Annotated[np.ndarray, _array(list[list[float]], np.float64)]
Flags = Annotated[np.ndarray, _array(list[bool], bool)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _nulls_to_defaults(cls, given: Any) -> Any:
        """Readers that join older tables to newer ones fill in null for what the older lack."""
        if not isinstance(given, dict):
            return given
        fields = cls.model_fields
        return {
            name: value
            for name, value in given.items()
            if value is not None or name not in fields or fields[name].is_required()
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.model_dump() == other.model_dump()


class Measurement(_Record):
    """An estimate, and the ends of its 90% interval."""

    value: float
    low: float
    high: float


class Shape(_Record):
    betas: Vector
    betas_std: Vector
    body_model: str
    measurements: dict[MeasurementName, Measurement]  # an older table's rows have fewer
    caveats: list[ShapeCaveat] = []

    @field_validator("measurements", mode="before")
    @classmethod
    def _only_those_taken(cls, sizes: Any) -> Any:
        if not isinstance(sizes, dict):
            return sizes
        return {name: size for name, size in sizes.items() if size is not None}


class Mask(TypedDict):
    """COCO's run-length encoding, as pycocotools takes it."""

    size: list[int]  # height and width
    counts: str


class Person(_Record):
    """Pixels are the upright photo's. 3D is in metres, with x right, y down and z forward."""

    box: Vector
    score: float
    keypoints_2d: Points
    keypoint_confidence: Vector
    occluded: Flags
    keypoints_3d: Points
    global_orient: Vector
    body_pose: Vector
    transl: Vector
    focal_length: float
    shape: Shape
    confidence: float | None = None  # the expected OKS of the projected body; older tables lack it
    caveats: list[Caveat] = []
    mask: Mask | None = None
    annotation_id: str | None = None  # of the user's box or keypoints

    @property
    def all_caveats(self) -> list[Caveat | ShapeCaveat]:
        """With those of the shape."""
        return list(dict.fromkeys([*self.caveats, *self.shape.caveats]))

    @property
    def box_size(self) -> np.ndarray:
        """Width and height."""
        return self.box[2:] - self.box[:2]

    @property
    def axis_angles(self) -> np.ndarray:
        """The local rotation of each of the 24 joints."""
        return np.concatenate([self.global_orient, self.body_pose]).reshape(-1, 3)


class Skipped(_Record):
    """Something that got no body."""

    box: Vector | None = None
    reason: Literal["fragment", "unsure", "child", "crowd", "error"]
    annotation_id: str | None = None
    message: str | None = None


class Row(_Record):
    path: str
    status: Literal["ok", "no_person", "error"]
    error: str | None = None
    width: int | None = None
    height: int | None = None
    model_id: str
    people: list[Person] = []
    skipped: list[Skipped] = []

    @classmethod
    def failed(cls, path: str, error: Exception, model_id: str) -> "Row":
        return cls(path=path, status="error", error=str(error), model_id=model_id)

    @property
    def size(self) -> tuple[int, int]:
        if self.width is None or self.height is None:
            raise ImageError(f"The row of {self.path} has no width and height. Keep both columns.")
        return self.width, self.height

    def camera_of(self, person: Person) -> Camera:
        return Camera.for_image(*self.size, person.focal_length)

    @field_validator("path", "error", mode="before")
    @classmethod
    def _escape_stray_bytes(cls, text: str | None) -> str | None:
        return text and as_utf8(text)


class SubjectRow(_Record):
    """One person's shape, from all the photos of them."""

    subject: str
    status: Literal["ok", "no_person", "error"]
    error: str | None = None  # of the first photo that was left out
    images: int  # in which someone was found
    height_cm: float | None = None  # as given, like the next two
    mass_kg: float | None = None
    sex: Sex | None = None
    model_id: str
    shape: Shape | None = None

    def sure_shape(self) -> Shape:
        """Raises unless every photo could be used, and one showed somebody."""
        if self.error or self.shape is None:
            raise ImageError(self.error or "Nobody was found in any of the images.")
        return self.shape
