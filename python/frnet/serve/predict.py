"""Turns a request's body into an answer's. It runs on a worker thread, and knows no sockets."""

import base64
import io
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import orjson
from pydantic import ValidationError

import frnet
from frnet.serve.limits import Limits
from frnet.serve.schema import BOX_EDGES, JsonRequest, Prediction, RequestOptions, SweepOptions

# Base64 has no commas, and every option together needs about 330. Parsed, a body of bare numbers
# would take many times its size.
MOST_JSON_COMMAS = 1000
# The attributes of a result that every answer has.
ANSWERED = [name for name, field in Prediction.model_fields.items() if field.is_required()]
NO_POINTS = "the cloud has no usable point; check its source, its frame and the crop box"


def predict(
    model: frnet.FRNet, limits: Limits, body: bytes, is_json: bool, options: RequestOptions
) -> tuple[frnet.Result, bytes, str]:
    """Adds the answer and its type. A ValueError is the client's, a RuntimeError the backend's."""
    if is_json:
        body, options = unwrap_json(body, options)
    cloud = read_cloud(body, options, limits)
    keywords: dict[str, Any] = options.keywords() | {"probabilities": options.probabilities}
    # The package's own refusal would advise `strict`, which a client lacks.
    wanted = [name for name in ("obstacles", "ground", "segmented") if getattr(options, name)]
    if wanted:
        keywords |= dict.fromkeys(wanted, True)
        result = model.stream(**keywords)(cloud, strict=False, warn=False)
    else:
        result = model(cloud, strict=False, warn=False, **keywords)
    if not result.valid.any():
        raise ValueError(". ".join([NO_POINTS, *result.warnings]))
    if str(options.columns).isdigit() and options.format not in ("bin", "pcd.bin"):
        result.warnings.append("`columns` was not used, since it is for the format `bin`")
    elif options.columns and options.format in ("pcd", "ply", "las", "laz"):
        result.warnings.append("`columns` was not used, since this format names its own")

    content = {name: getattr(result, name) for name in ANSWERED}
    if result.probabilities is not None:
        content["probabilities"] = result.probabilities
    for merged in result.merged:
        for name in wanted:
            points = getattr(merged, name)
            content[name] = points.array if options.output == "npz" else as_columns(points)
    if options.output == "npz":
        return result, as_npz(content), "application/octet-stream"
    # Straight from the arrays' memory: `json` would first make an object of every value.
    return result, orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY), "application/json"


def unwrap_json(body: bytes, query: RequestOptions) -> tuple[bytes, RequestOptions]:
    if body.count(b",") > MOST_JSON_COMMAS:
        raise ValueError("the JSON has too many values; give the points as a base64 file in `data`")
    try:
        request = JsonRequest.model_validate_json(body, strict=True)
    except ValidationError as error:
        raise ValueError(describe_mistakes(error.errors(include_input=False))) from None
    try:
        # The `base64` command breaks its lines.
        file = base64.b64decode("".join(request.data.splitlines()), validate=True)
    except ValueError as error:
        raise ValueError(f"`data` is not base64 ({error}); give the file's bytes in it") from None
    given = request.model_dump(exclude={"data"}, exclude_unset=True, exclude_none=True)
    return file, query.model_copy(update=given)


def describe_mistakes(mistakes: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's findings as one line, without the values, of which one may be the whole file."""
    sentences = []
    for mistake in list(mistakes)[:5]:
        where = ".".join(str(part) for part in mistake["loc"] if part != "query") or "the body"
        what = mistake["msg"]
        if mistake["type"] == "extra_forbidden":
            what = f"no such option; a request may set {', '.join(RequestOptions.model_fields)}"
        sentences.append(f"{where[:100]}: {what}")
    return ". ".join(sentences)


def read_cloud(file: bytes, options: RequestOptions, limits: Limits) -> frnet.Cloud:
    if options.format is None:
        raise ValueError(f"give the file's `format`: {', '.join(frnet.INPUT_FORMATS)}")
    if not file:
        raise ValueError("the file is empty; send a cloud's bytes as the body")
    try:
        return frnet.read(
            file,
            options.format,
            columns=options.columns,
            max_unpacked_bytes=limits.max_body_bytes,
            max_points=limits.max_points,
            warn=False,
        )
    except frnet.TooLargeError as error:
        raise frnet.TooLargeError(
            f"{error}. The server's --max-points and --max-body-mb set its limits"
        ) from None


def default_options(model: frnet.FRNet) -> dict[str, Any]:
    """The server's value of each option. The other parameters stay private, as some are paths."""
    values = {name.replace(".", "_"): value for name, value in model.parameters.items()}
    values["crop"] = values["filter_ego_crop_box_enabled"]
    edges = [values.get(f"filter_ego_crop_box_{edge}") for edge in BOX_EDGES]
    values["crop_box"] = None if None in edges else edges
    return {name: values.get(name) for name in SweepOptions.model_fields}


def as_columns(cloud: frnet.Cloud) -> dict[str, Any]:
    return {field: np.ascontiguousarray(cloud[field]) for field in cloud.fields}


def as_npz(content: dict[str, Any]) -> bytes:
    """Uncompressed, and readable without pickle."""
    stages = content["timing_ms"]
    arrays: dict[str, Any] = content | {
        "warnings": np.array(content["warnings"], dtype=str),
        "placement": np.array(orjson.dumps(content["placement"]).decode()),
        "timing_ms": np.array(tuple(stages.values()), dtype=[(name, "f8") for name in stages]),
    }
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()
