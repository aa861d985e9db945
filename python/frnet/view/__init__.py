"""Plays a drive in Rerun, or saves it as an `.rrd`: `python -m frnet.view INPUT`."""

from frnet._extras import require

require("view", "rerun")

from frnet.view.player import play

__all__ = ["play"]
