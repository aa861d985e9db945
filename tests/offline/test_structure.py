"""The shape of the Rust source, read as text so that nothing has to be built."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from manual import ROOT
from rust_modules import Crate

METADATA = "cargo", "metadata", "--no-deps", "--offline", "--format-version=1"
PACKAGES = {
    package["name"]: package
    for package in json.loads(subprocess.check_output(METADATA, cwd=ROOT))["packages"]
}
# They own the terminal. Python's module holds the command.
FRONT_ENDS = {"frnet_cli", "frnet_node", "frnet_python"}
PRINTING = re.compile(r"\b(?:e?print(?:ln)?|dbg)!|\bstd(?:out|err)\(\)")


def crate_of(name):
    """The package's library, or else its program."""
    roots = {target["kind"][0]: target["src_path"] for target in PACKAGES[name]["targets"]}
    return Crate(Path(roots.get("lib") or roots.get("cdylib") or roots["bin"]))


@pytest.mark.parametrize("name", PACKAGES)
def test_no_module_imports_itself_through_others(name):
    assert crate_of(name).circles() == []


@pytest.mark.parametrize("name", sorted(PACKAGES.keys() - FRONT_ENDS))
def test_no_library_knows_of_the_terminal(name):
    needed = [other["name"] for other in PACKAGES[name]["dependencies"] if other["kind"] is None]
    assert not [other for other in needed if re.match("clap|indicatif|frnet_cli", other)]
    modules = crate_of(name).modules.values()
    assert not [module.file for module in modules if PRINTING.search(module.code)]


@pytest.mark.parametrize(
    ("in_inner", "is_circle"),
    [
        ("use crate::{other::Other, Outer};", True),
        ("fn f() { super::helper() }", True),
        ("use crate::outer as named;\nfn f(_: named::Outer) {}", True),
        ("use super::*;", True),
        ("use crate::other::Other;", False),
        ("use super::Other;", False),
        ('// crate::Outer\nconst A: &str = "crate::Outer";', False),
        ("#[cfg(test)]\nmod tests { use crate::Outer; fn f() {} }", False),
        ("#[cfg(test)]\nmod tests { fn f() {} }\nuse crate::Outer;", True),
    ],
)
def test_a_circle_is_found_however_it_is_spelt(tmp_path, in_inner, is_circle):
    (tmp_path / "outer").mkdir()
    for name, code in {
        "lib.rs": "mod other;\nmod outer;\npub use outer::Outer;",
        "other.rs": "pub struct Other;",
        "outer.rs": "mod inner;\npub use crate::other::Other;\npub struct Outer(inner::Inner);",
        "outer/inner.rs": in_inner,
    }.items():
        (tmp_path / name).write_text(code)
    assert bool(Crate(tmp_path / "lib.rs").circles()) == is_circle
