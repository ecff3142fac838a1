"""The README's pictures: the server's page on a sample contract, and a report on Ohsumed abstracts.

python benchmarks/pictures.py DATA_FOLDER OUTPUT

It needs `chromium`, and shares OUTPUT with `shipping.py`.
"""

import argparse
import json
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

from harness import wholedoc, write_rows
from shipping import server, unseen_abstracts

ROOT = Path(__file__).parents[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    output, contracts = arguments.output.resolve(), ROOT / "examples/contracts"
    abstracts = unseen_abstracts(arguments.data, output)[:500]
    test = write_rows(output / "abstracts.jsonl", abstracts)
    wholedoc("evaluate", output / "hybrid", test, "--report", output / "report.html")
    wholedoc("train", contracts / "train.jsonl", "-o", output / "contracts", "--model", "linear", "--overwrite")
    clauses = json.loads((contracts / "new.jsonl").read_text("utf-8").splitlines()[0])["text"].split("\n\n")
    term = next(place for place, clause in enumerate(clauses) if ". Term. " in clause)
    with sync_playwright() as playwright, server(output / "contracts") as address:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1000, "height": 730})
        page.goto((output / "report.html").as_uri())
        page.screenshot(path=ROOT / "docs/report.png")
        page.goto(f"http://{address}")
        page.get_by_label("Text").fill("\n\n".join(clauses[term - 1 : term + 2]))
        page.get_by_role("button", name="Classify").click()
        page.locator("mark").first.wait_for()
        page.screenshot(path=ROOT / "docs/page.png")


if __name__ == "__main__":
    main()
