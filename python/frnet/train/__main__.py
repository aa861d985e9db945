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
        if run.lost:
            falls = (
                f"{each.name} ({each.before:.3f} to {each.after:.3f} on {each.sweeps})"
                for each in run.lost
            )
            raise ValueError(
                f"the new model has lost most of the IoU of {', '.join(falls)}, so it stays in "
                f"{work}, with its card. To keep less of the change without training again, repeat "
                f"the command with a --blend under {run.record.blend:g}. Or check those labels, "
                "delete that folder, and start again with a lower --rate or more such points"
            )
        publish(given, work)
    log.info("wrote %s; use it with --model", given.out)
    if (losses := run.losses()) and given.strict:
        raise ValueError(
            f"the model was trained without {len(losses)} part(s) of the inputs, first {losses[0]}; "
            "mend or remove those, or accept that with --no-strict"
        )
    return 0


if __name__ == "__main__":
    _arguments.run(main)
