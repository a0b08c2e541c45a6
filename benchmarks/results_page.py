"""Runs the sweeps that docs/results.md names, and writes their tables into it.

Usage: python results_page.py [FOLDER]. Sweeps are kept in FOLDER (default: runs), and resume.
"""

import re
import subprocess
import sys
from pathlib import Path

from timing import ROOT

RUNS = Path(sys.argv[1] if sys.argv[1:] else "runs")
PAGE = ROOT / "docs/results.md"


def table(match: re.Match) -> str:
    name = match[1]
    words = ["sweep", "--config", ROOT / f"configs/{name}.py", "--out", RUNS / name, "--offline"]
    subprocess.run([sys.executable, "-m", "jaxcast", *words], check=True, stdout=subprocess.DEVNULL)
    lines = (RUNS / name / "table.md").read_text("utf-8").splitlines()
    run = [line for line in lines if "| not run |" not in line]  # The page names those sets once.
    return "\n".join([f"<!-- sweep {name} -->", *run, "", "<!-- end -->"])


if __name__ == "__main__":
    marked = re.compile(r"<!-- sweep (\w+) -->.*?<!-- end -->", re.DOTALL)
    PAGE.write_text(marked.sub(table, PAGE.read_text("utf-8")), "utf-8")
