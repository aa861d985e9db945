"""The packages' licence notices and Debian versions, on made-up sources."""

import os
import shutil
import subprocess
import sys
from itertools import pairwise

import pytest
from manual import ROOT

TOOLS = ROOT / "scripts/packages"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def notices(folder, declared, files):
    """Those of a program that links the crate `linked`, and tests with `tester`."""

    def crate(name, rest):
        manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n{rest}'
        write(folder / name, {"Cargo.toml": manifest, "src/lib.rs": ""})

    needs = (
        '[dependencies]\nlinked.path = "../linked"\n[dev-dependencies]\ntester.path = "../tester"'
    )
    crate("program", needs)
    crate("tester", "")
    crate("linked", declared)
    write(folder / "linked", files)
    options = {"cwd": folder / "program", "capture_output": True, "text": True}
    subprocess.run(["cargo", "generate-lockfile", "--offline"], check=True, **options)
    command = [sys.executable, TOOLS / "notices.py", "program", "--output", folder / "notices"]
    run = subprocess.run(command, check=False, **options)
    return run.returncode, run.stderr if run.returncode else (folder / "notices").read_text()


def test_the_notices_hold_a_linked_crates_texts_and_those_of_its_c_library(tmp_path):
    files = {
        "License.md": "the crate's",
        "c/lib/COPYING": "the library's",
        "c/tests/COPYING": "n/a",
    }
    status, text = notices(tmp_path, 'license = "Zlib"', files)
    assert status == 0, text
    assert "\nlinked 1.0.0 (Zlib)\n" in text and "The standard library of rustc" in text
    assert "\nthe crate's\n" in text and "\nthe library's\n" in text
    assert "c/tests" not in text and "tester" not in text


@pytest.mark.parametrize("files", [{}, {"c/LICENSE": "only the library's"}])
def test_a_crate_with_no_text_gets_the_standard_one_and_says_so(tmp_path, files):
    status, text = notices(tmp_path, 'license = "MIT"\nauthors = ["Ada"]', files)
    assert status == 0, text
    assert "linked 1.0.0: the standard text of MIT, since it ships none" in text
    assert "Copyright (c) Ada\n\nPermission is hereby granted" in text


@pytest.mark.parametrize("declared", ["", 'license = "MIT AND Zlib"'])
def test_a_crate_whose_text_is_nowhere_stops_the_packaging(tmp_path, declared):
    status, message = notices(tmp_path, declared, {})
    assert status == 1 and "error: linked 1.0.0 ships no text of" in message


@pytest.mark.skipif(not shutil.which("dpkg"), reason="it needs dpkg")
def test_debian_versions_sort_by_release_then_commit_then_build_with_or_without_git(tmp_path):
    def run(*command, cwd=tmp_path / "clone", **times):
        days = {name: f"{1_800_000_000 + day * 86_400}" for name, day in times.items()}
        return subprocess.check_output(command, cwd=cwd, env=os.environ | days, text=True).strip()

    def commit(release, day):
        write(tmp_path / "clone", {"package.xml": f"<version>{release}</version>"})
        run("git", "init", "-q")
        run("git", "add", ".")
        git = "git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit"
        run(*git, "--no-gpg-sign", "--allow-empty", "-m", release, GIT_COMMITTER_DATE=day)

    def build(day, folder="clone"):
        return run(TOOLS / "debian-version", cwd=tmp_path / folder, SOURCE_DATE_EPOCH=day)

    commit("0.9.0", day=1)
    versions = ["0.9.0", build(day=50), build(day=51)]
    commit("0.9.0", day=2)
    run("sh", "-c", "git archive --prefix archive/ HEAD | tar -x -C ..")
    versions += [build(day=40), build(day=41, folder="archive"), build(day=42)]
    commit("0.9.0", day=3)
    versions += [build(day=30)]
    commit("0.10.0", day=0)
    versions += [build(day=20)]
    for earlier, later in pairwise(versions):
        run("dpkg", "--compare-versions", earlier, "lt", later)
