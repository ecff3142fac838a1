"""Exports and the server, beside prediction in one batch.

python benchmarks/shipping.py DATA_FOLDER OUTPUT [--only export serve]

The models learn from 1,000 Ohsumed abstracts, and those in OUTPUT already are not made again. The clients share the
machine with the server.
"""

import argparse
import http.client
import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from wholedoc import load

from harness import median_seconds, print_header, print_row, read_rows, train_each, wholedoc, write_rows

RUNS = {"linear": "--model linear", "hybrid": "--model hybrid"}
EXPORTS = {"ONNX": [], "ONNX, int8": ["--int8"]}
CLIENTS, CHECKED = 16, 320


def export(output, rows):
    check, texts = write_rows(output / "check.jsonl", rows[:CHECKED]), [row["text"] for row in rows[:CHECKED]]
    one, folders, changes = write_rows(output / "one.jsonl", rows[:1]), {"torch": output / "hybrid"}, {"torch": ""}
    for number, (name, flags) in enumerate(EXPORTS.items()):
        folders[name] = output / f"export-{number}"
        arguments = output / "hybrid", "-o", folders[name], "--check", check, "--json", "--overwrite", *flags
        changes[name] = json.loads(wholedoc("export", *arguments)[0])["documents"]["changed"]
    models = {name: load(folder) for name, folder in folders.items()}
    batch = median_seconds({name: partial(model.predict, texts) for name, model in models.items()}, 1)
    line = median_seconds({name: partial(model.predict, [texts[0][:80]]) for name, model in models.items()}, 50)
    start = median_seconds({name: partial(wholedoc, "predict", folder, one) for name, folder in folders.items()}, 1)
    print_header("`hybrid`", "MB", "Abstracts/s", "One line, ms", "The command, s", f"Of {CHECKED} decisions, changed")
    for name, folder in folders.items():
        size = sum(path.stat().st_size for path in folder.rglob("*")) / 1e6
        speeds = f"{CHECKED / batch[name]:.0f}", f"{1000 * line[name]:.1f}", f"{start[name]:.1f}"
        print_row(name, f"{size:.0f}", *speeds, changes[name])


def serve(output, rows):
    print_header("Model", "Texts a request", "Batch, texts/s", f"{CLIENTS} clients", "Share", "Wrong answers")
    for model, count, sizes in ("hybrid", CHECKED, (1,)), ("linear", 32 * CHECKED, (1, 32)):
        texts, clf = [row["text"] for row in random.Random(0).choices(rows, k=count)], load(output / model)
        expected = clf.predict(texts).tolist()
        with server(output / model) as address:
            for size in sizes:
                answers = []
                jobs = {
                    "batch": lambda clf=clf, texts=texts: json.dumps([*clf.predictions(texts).records()]),
                    "served": partial(ask, address, texts, size, answers),
                }
                batch, served = (count / seconds for seconds in median_seconds(jobs, 3).values())
                wrong = sum(answer["label"] != expected[place] for place, answer in answers)
                print_row(f"`{model}`", size, f"{batch:,.0f}", f"{served:,.0f}", f"{served / batch:.0%}", wrong)


@contextmanager
def server(model):
    command = [sys.executable, "-m", "wholedoc", "serve", model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process.stderr.readline().partition("http://")[2].partition(". ")[0]
        finally:
            process.terminate()


def ask(address, texts, size, answers):
    """Each client sends its next request when its last is answered."""
    starts = iter(range(0, len(texts), size))

    def client(_):
        with closing(http.client.HTTPConnection(address)) as connection:
            for start in starts:
                body = json.dumps({"texts": texts[start : start + size]}).encode()
                connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
                answers.extend(enumerate(json.load(connection.getresponse())["results"], start))

    with ThreadPoolExecutor(CLIENTS) as clients:
        [*clients.map(client, range(CLIENTS))]


def unseen_abstracts(data, output):
    """The models are trained on the others."""
    random.Random(0).shuffle(rows := read_rows(data / "ohsumed/train.jsonl.xz"))
    output.mkdir(parents=True, exist_ok=True)
    train_each(RUNS, write_rows(output / "train.jsonl", rows[:1000]), output)
    return rows[1000:]


def main():
    measures = {"export": export, "serve": serve}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--only", nargs="+", default=[*measures], choices=measures)
    arguments = parser.parse_args()
    rows = unseen_abstracts(arguments.data, arguments.output)
    for name in arguments.only:
        measures[name](arguments.output, rows)


if __name__ == "__main__":
    main()
