"""Says which extra to install, in place of a traceback from deep inside an import."""

import sys
from importlib.util import find_spec


def require(extra: str, *modules: str) -> None:
    """Fails with a one-line remedy unless the modules that `frnet.EXTRA` needs are installed."""
    missing = [module for module in modules if find_spec(module) is None]
    if not missing:
        return
    remedy = f"frnet.{extra} needs {', '.join(missing)}; run: pip install 'frnet[{extra}]'"
    is_the_command = sys.argv[:1] == ["-m"] and f"frnet.{extra}" in sys.orig_argv
    if is_the_command:
        raise SystemExit(f"error: {remedy}")
    raise ModuleNotFoundError(remedy, name=missing[0])
