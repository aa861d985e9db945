"""The manual's shell commands run on its samples. tests/python runs its Python examples."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import frnet_json
from manual import OWN_TESTS, PAGES, ROOT, blocks, examples, make_samples, pages_for_the_samples

FIRST_STEPS = "docs/guides/first-steps.md"


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return make_samples(tmp_path_factory.mktemp("manual") / "samples")


@pytest.fixture
def follow(samples, tmp_path):
    """Runs a page's commands in one shell, as a reader with a clone and no model would."""
    for name in "config", "examples":
        (tmp_path / name).symlink_to(ROOT / name)
    programs = Path(os.environ["FRNET_BIN"]).absolute().parent
    environment = os.environ | {"HOME": str(tmp_path), "PATH": f"{programs}:{os.environ['PATH']}"}

    def run(page):
        folder = tmp_path if page == FIRST_STEPS else shutil.copytree(samples, tmp_path / "samples")
        command = ["bash", "-euxo", "pipefail", "-c", "".join(examples(page, "sh"))]
        result = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stderr
        return result

    return run


@pytest.mark.parametrize("page", sorted({*PAGES, *OWN_TESTS}))
def test_each_block_is_run_or_says_why_not(page):
    is_doctest = f'include_str!("../../{page}")' in (ROOT / "frnet_runtime/src/lib.rs").read_text()
    languages = ["sh", "python", "yaml", "text", *(["rust"] if is_doctest else [])]
    for block in blocks(page):
        assert block.language in languages, block
        assert re.fullmatch(r"(slow|not-run: \w.+)?", block.mark), block
    if page in OWN_TESTS:
        assert page in (ROOT / OWN_TESTS[page]).read_text()


def check_the_tilted_sensor(log, folder):
    said = (ROOT / "docs/guides/frames.md").read_text().split("\n    placement ")[1].split("\n")[0]
    assert said in log and "warning: " not in log, log

    score = "eval", folder / "tilted.pcd", "--classes", "semantickitti", "--model", "demo"
    hows = ["--no-level"], [], ["--extrinsics", "1.2,0.8,1.4,0,0.52,1.57"]
    ious = [frnet_json(*score, "--sensor", "qt128", *how)["iou"]["ground"] for how in hows]
    assert 1 - ious[0] > 3 * (1 - min(ious[1:])) and min(ious[1:]) > 0.97, ious


def check_the_three_lidars(log, folder):
    topics = frnet_json("info", folder / "vehicle.mcap")["topics"]
    added = [topic["messages"] for name, topic in topics.items() if name.startswith("/lidar_frnet")]
    assert added == [3] * 5
    assert "warning: " not in log, log


# What a page promises beyond an exit status of 0.
PROMISES = {
    "docs/guides/frames.md": check_the_tilted_sensor,
    "docs/guides/vehicle.md": check_the_three_lidars,
}


@pytest.mark.parametrize("page", sorted({*pages_for_the_samples("sh"), *PROMISES}))
def test_the_commands_run(page, follow, tmp_path):
    log = follow(page).stderr
    if page in PROMISES:
        PROMISES[page](log, tmp_path / "samples")


def test_the_samples_true_labels_fit_their_points(samples):
    options = "--classes", "semantickitti", "--intensity-scale", "255", "--model", "demo"
    scores = frnet_json("eval", samples / "sequences/08", *options)
    assert scores["iou"]["ground"] > 0.95 and scores["ignored_points"] == 0


def test_the_samples_replace_nothing(samples):
    with pytest.raises(subprocess.CalledProcessError):
        make_samples(samples)
