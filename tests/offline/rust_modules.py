"""Reads which files of a Rust crate import from which, with re-exports followed to their source."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

Name = tuple[str, ...]

COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\br(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.[^']*|[^'\\])'""", re.DOTALL
)
TESTS_ONLY = re.compile(r"#\[cfg\((?:all\()?test\b[^\]]*\]")
USE = re.compile(r"(\bpub(?:\([^)]*\))?\s+)?\buse\s+([^;<]+);")
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")


def code_of(file: Path) -> str:
    """The source without its comments, its literals and the items that only tests compile."""
    code = COMMENT_OR_LITERAL.sub("", file.read_text())
    while found := TESTS_ONLY.search(code):
        depth = 0
        for mark in re.compile(r"[{}();,]").finditer(code, found.end()):
            depth += (mark[0] in "{(") - (mark[0] in "})")
            if depth <= 0 and mark[0] in "};,":
                code = code[: found.start()] + code[mark.end() :]
                break
    return code


def leaves(tree: str) -> Iterator[tuple[str, Name]]:
    """`a::{b, c as d}` gives `b` for `a::b`, and `d` for `a::c`."""
    while inner := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        items = [inner[1] + item.strip() for item in inner[2].split(",") if item.strip()]
        tree = tree[: inner.start()] + ",".join(items) + tree[inner.end() :]
    for leaf in tree.split(","):
        path, _, alias = leaf.strip().partition(" as ")
        parts = tuple(path.removesuffix("::self").split("::"))
        yield alias or parts[-1], parts


@dataclass
class Module:
    file: Path
    code: str
    imported: dict[str, Name] = field(default_factory=dict)
    used: list[Name] = field(default_factory=list)


class Crate:
    def __init__(self, root: Path) -> None:
        self.modules: dict[Name, Module] = {}
        self._read((), root, root.parent)

    def _read(self, name: Name, file: Path, folder: Path) -> None:
        module = self.modules[name] = Module(file, code_of(file))
        body = USE.sub("", module.code)
        module.used += [tuple(path.split("::")) for path in PATH.findall(body)]
        for public, tree in USE.findall(module.code):
            for alias, path in leaves(tree):
                module.imported[alias] = path
                if not public or (alias != "*" and re.search(rf"\b{alias}\b(?!;)", body)):
                    module.used.append(path)
        for child in re.findall(r"\bmod (\w+);", module.code):
            flat = folder / f"{child}.rs"
            source = flat if flat.exists() else folder / child / "mod.rs"
            self._read((*name, child), source, folder / child)

    def _home(self, at: Name, path: Name) -> Name | None:
        """The module that defines what `path` names in the module `at`, if it is in this crate."""
        first, rest = path[0], path[1:]
        step = {"crate": (), "self": at, "super": at[:-1]}.get(first, (*at, first))
        if step in self.modules:
            return self._home(step, rest) if rest else step
        source = self.modules[at].imported.get(first)
        if source and source[0] != first:
            is_ours = source[0] in ("crate", "self", "super") or (*at, source[0]) in self.modules
            return self._home(at, source + rest) if is_ours else None
        return at

    def imports(self) -> dict[Name, dict[Name, set[str]]]:
        """For each module, the others that it takes from, and what it takes."""
        graph: dict[Name, dict[Name, set[str]]] = {name: {} for name in self.modules}
        for name, module in self.modules.items():
            for path in module.used:
                # A module that is only named is no import until something in it is.
                home = self._home(name, path)
                if home not in (None, name) and home[-1:] != path[-1:]:
                    graph[name].setdefault(home, set()).add(path[-1])
        return graph

    def circles(self) -> list[str]:
        """Each import from which others lead back to its own module."""
        graph = self.imports()

        def reached(start: Name) -> set[Name]:
            seen, waiting = set(), [start]
            while waiting:
                new = graph[waiting.pop()].keys() - seen
                seen |= new
                waiting += new
            return seen

        def spelt(name: Name) -> str:
            return "::".join(name) or "crate"

        return [
            f"{spelt(name)} takes {', '.join(sorted(taken))} from {spelt(other)}"
            for name, others in graph.items()
            for other, taken in others.items()
            if name in reached(other)
        ]
