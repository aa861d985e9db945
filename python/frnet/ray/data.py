"""The model as a stage of a Ray Data pipeline."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

import frnet
from frnet.ray.needs import Needs

if TYPE_CHECKING:
    from ray.data import Dataset

RESULT_COLUMNS = {"labels": np.uint8, "scores": np.float32, "valid": np.bool_, "kept": np.bool_}


def label_dataset(
    dataset: "Dataset",
    model: str | None = None,
    *,
    column: str = "points",
    format: str | None = None,
    columns: int | str | None = None,
    on_error: Literal["raise", "record"] = "raise",
    actors: int | None = None,
    threads: int = 1,
    gpus_per_actor: float = 0,
    resources: Mapping[str, float] | None = None,
    retries: int = 2,
    **options: Any,
) -> "Dataset":
    """Adds `labels`, `scores`, `valid`, `kept`, `warnings` and `error` to each row, a sweep.

    Args:
        model: As for `FRNet.from_pretrained`. Every node must have it at the same full path.
        column: Holds the sweep: an array, a file's path, or a file's bytes.
        format: That of the bytes, such as `pcd`.
        columns: As in `frnet.read`.
        on_error: With `record`, a bad sweep gets empty arrays and an `error`, and stops nothing.
        actors: How many engines run. By default, Ray Data adds them as the work demands.
        threads: The threads of each engine, and the CPUs that Ray sets aside for it.
        gpus_per_actor: The GPU that Ray sets aside for each actor: 1, or a share such as 0.5.
        resources: What else each actor takes, such as `{"TTNPU": 1}` for a p150.
        retries: How often a block of rows is tried again after its actor died. Then the pipeline
            fails, whatever `on_error` says.
        options: Keywords of `FRNet.from_pretrained`.
    """
    # It takes a second to import, which the actors of a folder's run need not spend.
    from ray.data import ActorPoolStrategy

    if on_error not in ("raise", "record"):
        raise ValueError(f"on_error is {on_error!r}; give 'raise' or 'record'")
    if retries < 0:
        raise ValueError(f"retries is {retries}; give 0 or more")
    needs = Needs(threads, gpus_per_actor, resources or {})
    # A wrong option should fail here, and not when the pipeline runs. This opens no engine.
    frnet.classes(model, **options)
    options = options | {"threads": threads}
    return dataset.map(
        LabelRow,
        fn_constructor_args=(model, options, column, format, columns, on_error),
        compute=ActorPoolStrategy(size=actors),
        # Ray Data's default is to try for ever.
        max_task_retries=retries,
        **needs.actor_options(),
    )


@dataclass
class LabelRow:
    model_name: str | None
    options: dict[str, Any]
    column: str
    format: str | None
    columns: int | str | None
    on_error: str

    def __post_init__(self) -> None:
        self.model = frnet.FRNet.from_pretrained(self.model_name, **self.options)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        if self.column not in row:
            raise ValueError(f"there is no column {self.column!r}; set `column` to one of {[*row]}")
        sweep = row[self.column]
        if isinstance(sweep, bytes) and self.format is None:
            raise ValueError(f"the column {self.column!r} holds bytes; give their `format`")
        try:
            return row | self.label(sweep)
        except (OSError, ValueError) as error:
            if self.on_error == "raise":
                raise
            empty: dict[str, Any] = {key: np.empty(0, kind) for key, kind in RESULT_COLUMNS.items()}
            return row | empty | {"warnings": "", "error": str(error)}

    def label(self, sweep: Any) -> dict[str, Any]:
        if isinstance(sweep, bytes | str):
            sweep = frnet.read(sweep, self.format, columns=self.columns, warn=False)
        result = self.model(sweep, warn=False)
        arrays = {name: getattr(result, name) for name in RESULT_COLUMNS}
        # One text, since Arrow could not tell the type of a block's empty lists.
        return arrays | {"warnings": "\n".join(result.warnings), "error": ""}
