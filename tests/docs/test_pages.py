"""The generated pages are current, and links resolve."""

import re
from pathlib import Path

import pytest

from docs.generate import PAGES

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_generated_page_is_current(path):
    assert path.read_text("utf-8") == PAGES[path]()


def test_links_resolve():
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        for link in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_ci_runs_test_command_of_readme():
    (command,) = re.findall(r"python3.*pytest.*", (ROOT / "README.md").read_text("utf-8"))
    assert command in (ROOT / ".ci/run").read_text("utf-8")
