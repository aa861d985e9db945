"""Writes the licence notices of everything that some of the workspace's packages link.

Run it in the workspace's root. The crates are those of the lock file, and the texts are their own.
"""

import argparse
import html
import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

CARGO, RUSTC = os.environ.get("CARGO", "cargo"), os.environ.get("RUSTC", "rustc")
HERE = Path(__file__).parent
# For a crate that declares its licence and ships no text.
STANDARD_TEXTS = {"Apache-2.0": HERE.parents[1] / "LICENSE", "MIT": HERE / "MIT.txt"}
LICENCE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
# What crates ship and we do not compile, some of it under the GPL. We take zstd under BSD.
UNUSED = re.compile(r"(^|/)(contrib|examples|programs|sqlcipher|tests)/|^zstd/COPYING$")
# Bundled C code whose only notice is the comment that opens it.
NOTICE_IN_SOURCE = {
    "libsqlite3-sys": "sqlite3/sqlite3.h",
    "zstd-sys": "zstd/lib/dictBuilder/divsufsort.c",
}


class Component(NamedTuple):
    name: str
    licence: str
    origin: str
    # By the file that each comes from.
    texts: dict[str, str]


def output_of(*command: str) -> str:
    # Under make, cargo warns unless it inherits the job server's descriptors.
    run = subprocess.run(command, stdout=subprocess.PIPE, close_fds=False, check=False)
    if run.returncode:
        sys.exit(f"error: the licence notices need `{' '.join(command)}`, which failed")
    return run.stdout.decode().strip()


def read(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace")


def linked_crates(packages: list[str], features: str, target: str) -> list[dict[str, Any]]:
    # Only `tree` resolves features as a build of these packages does, and only `metadata` has paths.
    tree = output_of(
        *(CARGO, "tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none"),
        *(f"--target={target}", f"--features={features}"),
        *(f"--package={package}" for package in packages),
    )
    linked = set(re.findall(r"^(\S+) v(\S+)", tree, re.MULTILINE))
    query = "metadata", "--locked", "--format-version=1", "--all-features"
    metadata = json.loads(output_of(CARGO, *query, f"--filter-platform={target}"))
    known = {(crate["name"], crate["version"]): crate for crate in metadata["packages"]}
    crates = (known[key] for key in sorted(linked))
    return [crate for crate in crates if crate["id"] not in metadata["workspace_members"]]


def of_crate(crate: dict[str, Any]) -> Component:
    root = Path(crate["manifest_path"]).parent
    files = {
        file.relative_to(root).as_posix()
        for file in root.rglob("*")
        if LICENCE_FILE.match(file.name) and file.suffix != ".rs" and file.is_file()
    }
    if crate["license_file"]:
        files.add(crate["license_file"])
    texts = {file: read(root / file) for file in sorted(files) if not UNUSED.search(file)}
    name, licence = f"{crate['name']} {crate['version']}", crate["license"] or "its own licence"
    # A text further down is that of something which the crate bundles.
    if not crate["license_file"] and all("/" in file for file in texts):
        standard = standard_texts(name, licence, crate["authors"])
        texts |= {f"{label}, since it ships none": text for label, text in standard.items()}
    if source := NOTICE_IN_SOURCE.get(crate["name"]):
        texts[source] = read(root / source).partition("*/")[0] + "*/"
    return Component(name, licence, crate["repository"] or "", texts)


def standard_texts(name: str, licence: str, authors: list[str]) -> dict[str, str]:
    ids = re.split(r" OR | AND |/", re.sub(r"[()]", "", licence))
    if not STANDARD_TEXTS.keys() >= set(ids):
        sys.exit(
            f"error: {name} ships no text of {licence}; add that to STANDARD_TEXTS in {__file__}, "
            "or use another crate"
        )
    holders = ", ".join(authors) or f"the authors of {name}"
    texts = {id: read(STANDARD_TEXTS[id]).replace("<holders>", holders) for id in ids}
    return {f"the standard text of {id}": texts[id] for id in ids}


def standard_library() -> Component:
    name = f"The standard library of {output_of(RUSTC, '--version')}"
    licence = "MIT OR Apache-2.0"
    page = Path(output_of(RUSTC, "--print=sysroot"), "share/doc/rust/COPYRIGHT-library.html")
    texts = standard_texts(name, licence, ["The Rust Project Developers"])
    # A distribution's Rust may lack this page, which covers the library's own dependencies.
    if page.is_file():
        plain = html.unescape(re.sub(r"<[^>]*>", "", read(page)))
        texts[page.name] = re.sub(r"\n\s*\n", "\n\n", plain)
    return Component(name, licence, "https://github.com/rust-lang/rust", texts)


def notices(components: list[Component]) -> str:
    """A list of the components, and then each distinct text once, under all that have it."""
    owners, wording = defaultdict(list), {}
    for component in components:
        for file, text in component.texts.items():
            words = tuple(text.split())
            owners[words].append(f"{component.name}: {file}\n")
            wording[words] = text.strip("\n")
    lines = [f"{each.name} ({each.licence}) {each.origin}".rstrip() for each in components]
    rule = "=" * 80 + "\n"
    lines += [f"\n{rule}{''.join(owners[words])}{rule}\n{wording[words]}" for words in owners]
    return "This software is made of these parts, whose licences follow.\n\n" + "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="+", metavar="PACKAGE")
    parser.add_argument("--features", default="")
    parser.add_argument("--target", help="by default, this machine's")
    parser.add_argument("--output", type=Path, required=True)
    arguments = parser.parse_args()
    target = arguments.target or output_of(RUSTC, "--print=host-tuple")
    crates = linked_crates(arguments.packages, arguments.features, target)
    ours = Component("frnet", "Apache-2.0", "", {"LICENSE": read(STANDARD_TEXTS["Apache-2.0"])})
    text = notices([ours, *map(of_crate, crates), standard_library()])
    arguments.output.write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
