"""Every example in the manual is run, page by page, on toy files and a tiny encoder. Every link leads somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import httpx2
import pandas as pd
import pytest

from wholedoc import Classifier
from wholedoc.cli.commands import app
from wholedoc.data.reading import read_corpus
from wholedoc.models.neural.sources import Source

import toys

ROOT = toys.FOLDER.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
TEXTS, LABELS = toys.single_label(45)
NEEDS_A_MODEL = "predict", "evaluate", "explain", "embed", "export", "serve"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """What the pages take the reader to have."""
    folder, table = tmp_path_factory.mktemp("files"), pd.DataFrame({"text": TEXTS, "label": LABELS})
    others = pd.DataFrame({"text": toys.single_label(60, seed=1)[0]})
    for name in "data", "labelled", "test":
        table.to_csv(folder / f"{name}.csv", index=False)
    for name in "new", "documents", "others", "unlabelled", "parts/1", "parts/2":
        (folder / name).parent.mkdir(exist_ok=True)
        others.to_csv(folder / f"{name}.csv", index=False)
    for name in "contracts", "inbox":
        (folder / name).mkdir()
        (folder / name / "a.txt").write_text(TEXTS[0])
    table.to_excel(folder / "test.xlsx", sheet_name="2024", index=False)
    toys.write_jsonl(folder / "clauses.jsonl", *toys.clauses(20))
    (folder / "examples").symlink_to(ROOT / "examples")
    return folder


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """Any encoder's name stands for a tiny one."""
    toys.save_encoder(folder := tmp_path_factory.mktemp("hub"), layers=6, positions=512, loudness=3, mask=True)
    with pytest.MonkeyPatch.context() as patch:
        real = Source._file
        patch.setattr(Source, "_file", lambda s, name: real(s if Path(s.name).is_dir() else Source(str(folder)), name))
        yield


@pytest.fixture(scope="module")
def trained(hub):
    return Classifier("hybrid").fit(TEXTS, LABELS)


def examples(page):
    for language, content in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            yield language, content
        else:
            commands = re.findall(r"^(?:wholedoc|torchrun|accelerate|python|curl|hf) .*", content, re.MULTILINE)
            yield from (("shell", command) for command in commands)


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_the_examples_run(page, cli, serving, files, trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "here", symlinks=True))
    frame = pd.DataFrame({"text": TEXTS, "label": LABELS, "customer": range(len(TEXTS))})
    frame = frame.assign(subject="A deed", body=frame.text, queue=frame.label)
    names = {"texts": toys.single_label(200)[0], "labels": toys.single_label(200)[1], "new_texts": TEXTS[:3]}
    if page.name == "pretraining.md":
        names["texts"] = [" ".join(TEXTS[n:] + TEXTS[:n]) for n in range(12)]
    names |= {"frame": frame, "clf": trained}

    def run(program, *words):
        if program == "python":
            subprocess.run([sys.executable, *words], check=True)
        elif program == "hf":  # an upload, for which a folder of that name stands in
            shutil.copytree(words[2], words[1])
        elif program == "curl":
            with serving("model") as (address, _):
                headers, body = dict([words[2].split(": ")]), words[4]
                answer = httpx2.post(f"{address}/{words[0].partition('/')[2]}", headers=headers, content=body)
            assert answer.json()["results"][0]["label"] == "lease"
        elif program != "wholedoc":  # launchers have tests of their own, as Ray has
            run(*words[words.index("wholedoc") :])
        else:
            app.parse_args(words, exit_on_error=False)
            if words[0] in NEEDS_A_MODEL and words[1] == "model" and not has_what_it_needs(words[0]):
                trained.save("model", overwrite=True)
            if words[0] != "serve":
                quick = ["--epochs", "1"] * (words[0] in ("train", "compare") and "--plan" not in words)
                code, _, said = cli(*(word for word in words if word != "--ray"), *quick)
                assert code == 0, said

    for language, example in examples(page):
        # Each example starts as if it were the reader's first.
        made = re.findall(r'(?:-o |\.save\("|pretrain\(texts, ")(model|encoder)\b', example)
        for folder in made:
            shutil.rmtree(folder, ignore_errors=True)
        if language == "python":
            exec(example, names)
        else:
            run(*shlex.split(example, comments=True))


def has_what_it_needs(command):
    return Path("model").exists() and (command != "embed" or any(Path("model").rglob("tokenizer.json")))


@pytest.mark.parametrize(
    ("page", "start", "suffix", "task"),
    [
        ("data", '{"id"', "jsonl", "document"),
        ("tasks", '{"id"', "jsonl", "segments"),
        ("tasks", "doc_id", "csv", "segments"),
        ("tasks", '{"text": "Either', "jsonl", "pair"),
        ("tasks", '{"text": "The rent', "jsonl", "choice"),
    ],
)
def test_the_sample_rows_are_read(page, start, suffix, task, tmp_path):
    (content,) = (c for _, c in BLOCK.findall((ROOT / f"docs/{page}.md").read_text("utf-8")) if c.startswith(start))
    (path := tmp_path / f"sample.{suffix}").write_text(content)
    assert read_corpus(path, task).labelled.tolist() == [True]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert heading in {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}, heading
