"""The shell examples in the docs, run as they are written."""

import os
import re
import subprocess

from support import servers
from support.paths import EXAMPLES

DOCS = EXAMPLES.parent / "docs"


def curl_examples():
    """By page and heading."""
    found = {}
    for page in sorted(DOCS.glob("*.md")):
        for heading, script in re.findall(r"^#+ ([^\n]*)|^```sh\n(.*?)^```", page.read_text(), re.M | re.S):
            if heading:
                where = f"{page.stem}: {heading}"
            elif re.search(r"\b(curl|call) ", script):
                found[where] = found.get(where, "") + script
    return found


def run(folder, *places, expect=0, **variables):
    """Gives what they print. They share one shell, which stops at the first failure."""
    servers.require("curl")
    script = "".join(curl_examples()[place] for place in places)
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), **variables}
    result = subprocess.run(["sh", "-euc", script], cwd=folder, env=env, capture_output=True, text=True, timeout=180)
    assert result.returncode == expect, result.stdout + result.stderr
    return result.stdout


def run_pipeline(folder, url, token, *headings):
    (folder / "src").mkdir(exist_ok=True)
    (folder / "src" / "train.py").write_text("print('trained for', 6 * 7, 'epochs')")
    places = [f"api: {heading}" for heading in ("A pipeline with curl", *headings)]
    return run(folder, *places, FAIRTURN_URL=url, FAIRTURN_TOKEN=token, RUN_ID="7")
