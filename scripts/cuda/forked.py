"""Labels a sweep on the GPU, and requires an error from a forked process and none from its parent."""

import os
import signal
import sys

import frnet

PATIENCE_S = 60


def main(sweep: str) -> None:
    model = frnet.FRNet.from_pretrained("demo-small", backend="cuda")
    before = model(sweep).labels
    if os.fork() == 0:
        signal.alarm(PATIENCE_S)
        try:
            model(sweep)
        except RuntimeError as error:
            os._exit(0 if "`spawn`" in str(error) else 1)
        os._exit(1)
    if os.wait()[1] != 0:
        sys.exit("the forked process was not told that it cannot use the GPU")
    if (model(sweep).labels != before).any():
        sys.exit("the parent's labels changed after the fork")


if __name__ == "__main__":
    main(sys.argv[1])
