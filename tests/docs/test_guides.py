"""The code blocks of the guides run."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from wellscope.cli import commands

GUIDES = sorted(Path(__file__).parents[2].glob("docs/guides/*.md"))


def run_shell_block(code, open_demo):
    """Run each `wellscope` command in `code`. A `demo` command copies the shared results of that demo."""
    for _, *arguments in map(shlex.split, code.splitlines()):
        if arguments[0] == "demo":
            assay = arguments[2] if arguments[1] == "--assay" else "cells"
            shutil.copytree(open_demo(assay).path, arguments[-1])
        else:
            result = CliRunner().invoke(commands, arguments, catch_exceptions=False)
            assert result.exit_code == 0, result.output


@pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.stem)
def test_guide_runs(guide, open_demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, code in re.findall(r"```(bash|python)\n(.*?)```", guide.read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(code, {})
        else:
            run_shell_block(code, open_demo)
    assert (tmp_path / "results/report/index.html").exists()
