"""Fine-tunes or distils a model: `python -m frnet.train --help`."""

import logging

from frnet import _arguments
from frnet.train import options
from frnet.train.run import Run
from frnet.train.workspace import workspace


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
    log.info("wrote %s; use it with --model", given.out)
    if (losses := run.losses()) and given.strict:
        raise ValueError(
            f"the model was trained without {len(losses)} part(s) of the inputs, first {losses[0]}; "
            "mend or remove those, or accept that with --no-strict"
        )
    return 0


if __name__ == "__main__":
    _arguments.run(main)
