"""The manual's examples run, and imports follow the layering."""

import ast
import importlib.util
import re
import shlex
import shutil

import pytest
from samples import ROOT

BLOCK = re.compile(
    r"^```(python|sh)(?: file=(\S+))?(?: needs=(\S+))?\n(.*?)^```", re.DOTALL | re.MULTILINE
)
PAGES = [page for page in sorted(ROOT.glob("docs/*.md")) if BLOCK.search(page.read_text("utf-8"))]
LAYERS = """errors settings storage types compilation_cache runtime hosts metrics losses dynamics
    data protocol layers models training evaluation chaos predictors experiment forecaster
    diagnostics adapters cli train __main__ __init__"""


@pytest.mark.parametrize("page", [*PAGES, ROOT / "README.md"], ids=lambda page: page.stem)
def test_examples_run(page, command, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "experiments", tmp_path / "experiments")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names = {}
    for language, file, library, code in BLOCK.findall(page.read_text("utf-8")):
        if library and not importlib.util.find_spec(library):
            continue  # `make test-extras` runs it.
        if file:
            (tmp_path / file).write_text(code)
        elif language == "python":
            exec(code, names)
        else:
            for program, *words in map(shlex.split, code.splitlines()):
                assert program == "jaxcast"
                status, _, messages = command(*words)
                assert status == 0, messages


def test_imports_point_up_the_layers():
    rank = {name: number for number, name in enumerate(LAYERS.split())}
    rank["tables"] = rank["data"]  # Tables are read into panels, and a file is a data source.
    for path in ROOT.glob("jaxcast/**/*.py"):
        own = path.relative_to(ROOT).parts[1].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("jaxcast"):
                for layer in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert rank.get(layer, 0) <= rank[own], f"{path} imports {layer}"
