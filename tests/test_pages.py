"""The report, the page of evidence and the server's page, in headless Chromium."""

import random
import shutil
from collections import Counter

import pytest
from playwright.sync_api import expect, sync_playwright

from wholedoc import load

import papers
import toys

SCRIPT = '</title></svg>"><script>window.hacked=1</script><img src=x onerror="window.hacked=1">'
LABELS = f"tax {SCRIPT}", "lease", "nda"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:  # no name is looked up, so nothing can leave the machine
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        )


@pytest.fixture
def page(browser):
    """Which must end without having run a user's text, met an error, or asked for anything from elsewhere."""
    page, faults, asked = browser.new_page(viewport={"width": 1100, "height": 800}), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
    page.on("request", lambda request: asked.append(request.url))
    expect.set_options(timeout=30_000)
    yield page
    assert (page.evaluate("window.hacked"), page.locator("img[src=x]").count(), faults) == (None, 0, [])
    assert all(url.startswith(("file:", "data:", "http://127.0.0.1:")) for url in asked)
    page.close()


@pytest.fixture(scope="module")
def model(make, tmp_path_factory):
    clf = make(epochs=0, head="magnet", target_precision=0.7).fit(*toys.single_label(150, LABELS))
    clf.save(folder := tmp_path_factory.mktemp("shown") / "model")
    return folder


@pytest.fixture(scope="module")
def address(serving, model):
    with serving(model, "--api-key", "sesame") as (address, _):
        yield address


def cells(page, table):
    return [row.split("\t") for row in page.locator(f"#{table} tbody tr").all_inner_texts()]


def test_the_report(cli, page, model, tmp_path):
    texts, labels = toys.single_label(30, LABELS, seed=1)
    texts[0], labels[0], labels[3] = f"{'The levy levy. ' * 20}{SCRIPT}", "lease", "lease"
    data = toys.write_jsonl(tmp_path / "test.jsonl", texts, labels)
    assert cli("evaluate", model, data, "--report", tmp_path / "report.html")[0] == 0
    page.goto((tmp_path / "report.html").as_uri())
    accuracies = {name: accuracy.split()[0] for name, accuracy, *_ in cells(page, "scores")}
    ours = f"{load(model).score(texts, labels):.3f}"
    assert accuracies == {"This model": ours, "Linear baseline": "0.933", "Majority baseline": "0.400"}
    assert [row[:2] for row in cells(page, "labels")] == [["lease", "12"], ["nda", "10"], [LABELS[0], "8"]]
    mistakes = Counter(pair for pair in zip(labels, load(model).predict(texts), strict=True) if pair[0] != pair[1])
    assert {(true, given): int(times) for true, given, times in cells(page, "confusions")} == mistakes != {}
    assert (page.locator("svg").count(), page.get_by_text("Label graph").count()) == (3, 1)
    assert page.locator("article").count() == mistakes.total()
    assert "The levy levy." in page.locator("article", has_text="d3").locator("mark").all_inner_texts()
    assert SCRIPT in page.locator("article", has_text="d0").locator(".text").inner_text()


def test_the_report_stays_small_with_500_labels(make, page, tmp_path):
    rng = random.Random(0)
    labels = [f"department of long names, section {n % 500}" for n in range(2000)]
    texts = [f"Code c{n % 500 if n % 7 else rng.randrange(500)} applies." for n in range(2000)]
    clf = make("linear").fit(texts[:1500], labels[:1500])
    clf.evaluate(texts[1500:], labels[1500:], report=tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    width, height = page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]")
    assert (len(cells(page, "labels")), page.locator(".grid td").count()) == (500, 400)
    assert width <= 1100 and height < 4000


@pytest.mark.parametrize(
    ("task", "data"),
    [("document", toys.multi_label), ("segments", toys.clauses), ("pair", toys.pairs), ("choice", toys.choices)],
)
@pytest.mark.parametrize("size", [1, 12])
def test_every_task_has_a_report(make, page, task, data, size, tmp_path):
    clf = make(task=task, epochs=0).fit(*data(30))
    figures = clf.evaluate(*data(size, seed=1), report=tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    assert cells(page, "scores")[0][2].startswith(f"{figures['micro_f1']:.3f}")
    assert "nan" not in page.locator("body").inner_html()


def test_the_page_of_evidence_has_the_whole_text(cli, page, model, tmp_path):
    text = f"{SCRIPT} {toys.filler(random.Random(0), 20)}\n\n{'The levy levy. ' * 3}The deed & terms."
    data = toys.write_jsonl(tmp_path / "data.jsonl", [text], [None])
    assert cli("explain", model, data, "-o", tmp_path / "evidence.html")[0] == 0
    page.goto((tmp_path / "evidence.html").as_uri())
    (passages,) = load(model).explain([text])[0]["evidence"].values()
    assert page.locator("mark").all_inner_texts() == [p["text"] for p in sorted(passages, key=lambda p: p["start"])]
    page.evaluate("document.querySelectorAll('.text small, summary').forEach(each => each.remove())")
    assert page.locator(".text").text_content() == text


def test_pasting_a_text(page, address):
    page.goto(address)
    page.get_by_label("Text").fill(f"The levy levy. {SCRIPT}")
    page.get_by_role("button", name="Classify").click()
    expect(page.get_by_role("status")).to_contain_text("Give the API key")
    page.get_by_label("API key").fill("sesame")
    page.get_by_role("button", name="Classify").click()
    expect(page.locator(".text")).to_contain_text(SCRIPT)
    page.get_by_label("Text").fill("The party shall agree. The levy levy. The deed and terms.")
    page.get_by_role("button", name="Classify").click()
    expect(page.locator(".label")).to_contain_text(LABELS[0])
    expect(page.locator("mark").first).to_have_text("The levy levy.")


def test_dropping_a_pdf(page, address):
    def drop(content):
        script = """([bytes, name]) => {
            const dropped = new DataTransfer();
            dropped.items.add(new File([new Uint8Array(bytes)], name));
            return dropped;
        }"""
        files = page.evaluate_handle(script, [[*content], f"{SCRIPT}.pdf"])
        page.dispatch_event("body", "drop", {"dataTransfer": files})

    page.goto(address)
    drop(b"%PDF-1.4 and no more")
    expect(page.get_by_role("status")).to_contain_text("Give the API key")
    page.get_by_label("API key").fill("sesame")
    page.get_by_role("button", name="Classify").click()
    expect(page.get_by_role("status")).to_contain_text("was not read")
    drop(papers.pdf("The party shall agree.", "The rent rent.", "The deed and terms."))
    expect(page.locator("mark").first).to_have_text("The rent rent.")
    expect(page.locator(".text")).to_contain_text("page 2")


def test_the_apis_documentation_needs_no_network(page, address):
    page.goto(f"{address}/docs")
    expect(page.get_by_text("/explain")).to_be_visible()
