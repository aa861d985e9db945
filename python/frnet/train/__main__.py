"""Fine-tunes or distils a model: `python -m frnet.train --help`."""

import logging

from frnet import _arguments
from frnet.train import options
from frnet.train.run import Run
from frnet.train.workspace import publish, workspace


def main() -> int:
    given = options.parse()
    # The engine would describe each model that it loads, and a run loads many.
    logging.getLogger("frnet").setLevel(logging.WARNING)
    log = logging.getLogger("frnet.train")
    log.setLevel(logging.INFO)
    with workspace(given) as work:
        run = Run(given, work)
        run.train()
        run.finish()
        publish(given, work)
        if run.lost:
            falls = (
                f"{name} ({old:.3f} to {new:.3f} on {sweeps})"
                for name, sweeps, old, new in run.lost
            )
            raise ValueError(
                f"the model in {given.out} has lost most of the IoU of {', '.join(falls)}. To keep "
                "less of the change without training again, add --force and a --blend under "
                f"{run.record.blend:g}. Or check those labels, delete {work}, and start again "
                "with a lower --rate or more such points"
            )
    log.info("wrote %s; use it with --model", given.out)
    if (losses := run.losses()) and given.strict:
        raise ValueError(
            f"the model was trained without {len(losses)} part(s) of the inputs, first {losses[0]}; "
            "mend or remove those, or accept that with --no-strict"
        )
    return 0


if __name__ == "__main__":
    _arguments.run(main)
