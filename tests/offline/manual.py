"""The manual's pages and their examples, for the tests that check them.

A block that cannot run in CI says why on its fence, as in "```sh not-run: it needs a card". One
that is marked "slow" runs only if FRNET_SLOW is set.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [
    "README.md",
    *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md")),
]
FENCED = re.compile(r"^ *```(\w*)(.*)\n((?:.*\n)*?) *```$", re.MULTILINE)

# These pages and sections need more than the samples, such as a server, so each has its own test.
OWN_TESTS = {
    "docs/guides/bags.md#on-a-ray-cluster": "tests/python/services/on_a_cluster.py",
    "docs/guides/models.md": "tests/offline/test_descriptions.py",
    "docs/guides/python.md#serve-over-http": "tests/python/services/test_serve.py",
    "docs/guides/bags.md#view-the-result": "tests/python/services/test_view.py",
}


class Block(NamedTuple):
    language: str
    mark: str
    text: str


def text_of(name):
    """The section that `page#anchor` names, or a page without the sections in `OWN_TESTS`."""
    page = name.partition("#")[0]
    text = ""
    for section in re.split(r"^## ", (ROOT / page).read_text(), flags=re.MULTILINE):
        link = f"{page}#" + section.partition("\n")[0].lower().replace(" ", "-")
        if name == (link if link in OWN_TESTS else page):
            text += section
    assert text, f"the manual has no {name}"
    return text


def blocks(page):
    found = FENCED.findall(text_of(page))
    return [Block(language, mark.strip(), text) for language, mark, text in found]


def examples(page, language):
    """The page's blocks in this language, except those that are marked as not run."""
    marks = ("", "slow") if os.environ.get("FRNET_SLOW") else ("",)
    return [each.text for each in blocks(page) if each.language == language and each.mark in marks]


def pages_for_the_samples(language):
    return [page for page in PAGES if page not in OWN_TESTS and examples(page, language)]


def make_samples(folder):
    subprocess.run([sys.executable, ROOT / "examples/make_samples.py", folder], check=True)
    return folder
