"""The keywords, from the parameters' own declarations. Each has `_` for its parameter's dots."""

from typing import Any, NamedTuple, TypedDict

from . import _native


class Declaration(NamedTuple):
    """As `frnet_core::declaration::Declaration`."""

    name: str
    scope: str
    kind: str
    help: str
    option: tuple[str, str, str] | None
    """The heading of the command's option, its name, and that of its value."""


DECLARED = {row[0].replace(".", "_"): Declaration(*row) for row in _native.DECLARATIONS}
SHORT_KEYWORDS = {"sensor": "sensor_model", "crop": "filter_ego_crop_box_enabled"}
DECLARED |= {short: DECLARED[keyword] for short, keyword in SHORT_KEYWORDS.items()}


def keywords(*scopes: str) -> dict[str, Any]:
    """The model itself is no keyword, but the first argument of `from_pretrained`."""
    return {key: Any for key, it in DECLARED.items() if it.scope in scopes and key != "onnx_path"}


# A type checker cannot run this, and reads _typed_keywords.pyi instead.
Options = TypedDict("Options", keywords("Sweep"), total=False)  # type: ignore[misc]
ModelOptions = TypedDict("ModelOptions", keywords("Sweep", "Model"), total=False)  # type: ignore[misc]
Options.__doc__ = (
    "What may change from call to call. `None` asks for the model's value or the default."
)
ModelOptions.__doc__ = "`Options`, and what is fixed once the model is open."
