"""What the tests of training's runs share."""

import csv
import os
import subprocess

import frnet

TINY = "--width", 8, "--depths", 1, "--grid", "8x32"


def command(*arguments):
    words = [os.environ["FRNET_BIN"], *map(str, arguments)]
    return subprocess.run(words, check=True, capture_output=True, text=True)


def curve(folder, name):
    with (folder / "curves.csv").open() as file:
        return [float(row[name]) for row in csv.DictReader(file) if row[name]]


def interrupt(*_):
    raise KeyboardInterrupt


def description(folder):
    return frnet.FRNet.from_pretrained(folder, backend="cpu").description
