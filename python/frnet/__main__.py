"""The `frnet` command. It is the same code as cargo's build of it."""

import os
import signal
import sys
from typing import NoReturn

from ._native import run_command


def main() -> NoReturn:
    """Makes the process as a Rust program would find it, and runs the command."""
    # Python has no handler here if the parent had the signal ignored, and then it stays so.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    # Otherwise an output file could take a closed stream's number, and get its text.
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if stream is None:
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
    sys.exit(run_command(["frnet", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
