#!/usr/bin/python3
"""How quickly the viewer answers with 100,000 distinct stacks, beside 1,000. Needs the test programs."""
import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests/support"))
browser = importlib.import_module("browser")
harness = importlib.import_module("harness")


def measure(stacks: int) -> dict[str, float]:
    with tempfile.NamedTemporaryFile(suffix=".html") as file, browser.chromium(spy=False) as page:
        subprocess.run([harness.BUILD / "tests/made_up_profile", "html", "large", str(stacks)], stdout=file, check=True)
        page.open(Path(file.name))
        opened: float = page.script("return performance.now()")
        return {"open": opened, **dict(page.script((HERE / "viewer.js").read_text() + "return measureViewer()"))}


def main() -> None:
    few, many = measure(1000), measure(100000)
    print(f"{'median ms':30}{'1,000':>8}{'100,000':>9}{'ratio':>7}")
    for action in few:
        print(f"{action:30}{few[action]:8.0f}{many[action]:9.0f}{many[action] / few[action]:7.1f}")


if __name__ == "__main__":
    main()
