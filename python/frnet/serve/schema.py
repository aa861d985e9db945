"""What a request may say, and what an answer holds. The OpenAPI document is made from these."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator

import frnet

if TYPE_CHECKING:
    Format = str
else:
    Format = Literal[frnet.INPUT_FORMATS]

Name = Annotated[str, Field(max_length=100)]
POSE = "x,y,z,roll,pitch,yaw or x,y,z,qx,qy,qz,qw or the 16 values of a matrix by rows"
BOX_EDGES = ("min_x", "min_y", "min_z", "max_x", "max_y", "max_z")


def plain_extension(value: object) -> object:
    return value.lower().removeprefix(".") if isinstance(value, str) else value


class SweepOptions(BaseModel):
    """The only parameters of the model that a client can set. None of them may name a file."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    filter_classes: list[Name] | None = Field(
        None, max_length=256, description="The classes whose points are not `kept`"
    )
    filter_class_probability_threshold: float | None = Field(
        None, ge=0, le=1, description="The probability from which such a class counts"
    )
    crop: bool | None = Field(None, description="`false` turns the crop box off")
    crop_box: list[float] | None = Field(
        None, min_length=6, max_length=6, description=f"{','.join(BOX_EDGES)} on the vehicle"
    )
    extrinsics: list[float] | None = Field(
        None, min_length=6, max_length=16, description=f"The sensor's pose on the vehicle: {POSE}"
    )
    sensor_pose: list[float] | None = Field(
        None, min_length=6, max_length=16, description=f"Its pose in the cloud's frame: {POSE}"
    )
    level: bool | Literal["auto"] | None = Field(
        None, description="Label the cloud as seen from an upright sensor"
    )
    model_height: float | None = Field(None, description="That sensor's height, in metres")
    unit_scale: float | None = Field(None, description="Multiplies coordinates into metres")
    intensity_scale: float | None = Field(
        None, description="Multiplies intensity into the model's range"
    )
    intensity_field: Name | None = Field(None, description="The field that holds intensity")
    check_pose: bool | None = Field(
        None, description="`false` takes the cloud as it is, and finds and refuses nothing"
    )

    @field_validator("filter_classes", "crop_box", "extrinsics", "sensor_pose", mode="before")
    @classmethod
    def split_at_commas(cls, value: object, info: ValidationInfo) -> object:
        """Lets a list in the query be written `a,b`, as on the command line."""
        if info.mode != "json" and isinstance(value, list) and len(value) == 1:
            return str(value[0]).split(",")
        return value

    def keywords(self) -> dict[str, Any]:
        """For a call of the model. What is left out stays as the server has it."""
        keywords = self.model_dump(include=set(SweepOptions.model_fields), exclude_none=True)
        for edge, metres in zip(BOX_EDGES, keywords.pop("crop_box", ()), strict=False):
            keywords[f"filter_ego_crop_box_{edge}"] = metres
            keywords.setdefault("crop", True)
        return keywords


class RequestOptions(SweepOptions):
    format: Annotated[Format, BeforeValidator(plain_extension)] | None = Field(
        None, description="The file's extension. It is needed, in the query or the JSON."
    )
    columns: int | str | None = Field(
        None, description="The values of a point in a `bin`, or names such as `x,y,z,ring:u16`"
    )
    output: Literal["json", "npz"] = Field("json", description="The form of the answer")
    probabilities: bool = Field(False, description="Add every class's probability for each point")
    obstacles: bool = Field(False, description="Add the cloud for a planner; needs `extrinsics`")
    ground: bool = Field(False, description="Add the cloud of the ground; needs `extrinsics`")
    segmented: bool = Field(False, description="Add the cloud for a detector; needs `extrinsics`")


class JsonRequest(RequestOptions):
    """A file in JSON. Its options win over the query's."""

    data: str = Field(description="The file, in base64", json_schema_extra={"format": "byte"})


class Prediction(BaseModel):
    """Each array has a row for each point of the file, in order."""

    labels: list[int] = Field(description="An index into `class_names`, or 255 for no label")
    scores: list[float] = Field(description="The label's probability")
    valid: list[bool] = Field(description="False if cropped, at the origin or not finite")
    kept: list[bool] = Field(description="True if valid, and passed by the class filter")
    probabilities: list[list[float]] | None = Field(None, description="If asked for")
    obstacles: dict[str, list[float]] | None = Field(None, description="If asked for, by field")
    ground: dict[str, list[float]] | None = Field(None, description="If asked for, by field")
    segmented: dict[str, list[float]] | None = Field(None, description="If asked for, by field")
    class_names: list[str]
    placement: dict[str, Any] = Field(description="The sensor's pose and the scales, as found")
    warnings: list[str] = Field(description="Reasons to doubt these labels, such as no intensity")
    timing_ms: dict[str, float]


class Problem(BaseModel):
    detail: str = Field(description="The cause, and the remedy")


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Info(BaseModel):
    version: str
    model_sha256: str
    is_demo: bool = Field(description="The demo model is not for real use")
    backend: str
    fallback_reason: str | None = Field(description="Why a card that is there is not in use")
    sensor: str | None
    class_names: list[str]
    palette: list[list[int]] = Field(description="Red, green and blue for each class")
    formats: list[str]
    defaults: dict[str, Any] = Field(description="The options of a request that gives none")
    limits: dict[str, int | float]
