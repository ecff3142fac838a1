import os

import pytest

from wholedoc.core.errors import InputError
from wholedoc.data import isolation
from wholedoc.data.formats.extraction import extract
from wholedoc.data.reading import read_corpus

from papers import as_csv, docx, eml, label_sets, pdf, tarred, texts, unruly_parser, write_all, zipped

PAGE = """<html><head><title>Lease</title><style>p {color: red}</style><script>alert(1)</script></head>
<body><!-- hidden --><p>The <b>r</b>ent   is\ndue &amp; payable.</p><table><tr><td>One<td>Two</table>End<br>Café"""
TRACKED = (
    "<w:ins><w:r><w:t> new</w:t></w:r></w:ins><w:del><w:r><w:delText> old</w:delText></w:r></w:del>"
    "<w:sdt><w:sdtContent><w:r><w:t>, filled in</w:t></w:r></w:sdtContent></w:sdt>"
)


@pytest.mark.parametrize(
    ("format", "make", "text"),
    [
        (".txt", lambda: "Le préavis a déjà été reçu.\r\nFin".encode("cp1252"), "Le préavis a déjà été reçu.\nFin"),
        (".txt", lambda: b"_\bN_\bo way", "_\bN_\bo way"),
        (".md", lambda: "# Title 法".encode("utf-16"), "# Title 法"),
        (".html", PAGE.encode, "Lease\nThe rent is due & payable.\nOne Two\nEnd\nCafé"),
        (".xhtml", lambda: b'<head><title/><script src="a.js"/></head><body>Text</body>', "Text"),
        (".eml", lambda: b"Content-Type: text/plain; charset=unknown-8bit\n\nCaf\xc3\xa9", "Café"),
        (".pdf", lambda: pdf("One.", "Two.", "Three."), "One.\n\nTwo.\n\nThree."),
        ("", lambda: pdf("One."), "One."),
        (".docx", lambda: docx("A\tb", table=[["c", "d"], ["e", "f"]], header="Top"), "Top\n\nA\tb\nc\td\ne\tf"),
        (".docx", lambda: docx("The", xml=TRACKED), "The new, filled in"),
        (".eml", lambda: eml("Café", "Plain", "<p>Rich", a_pdf=pdf("Attached.")), "Café\n\nPlain\n\nAttached."),
        (".eml", lambda: eml("A", "See HTML", f"<p>{'long ' * 20}"), "A\n\n" + ("long " * 20).strip()),
    ],
)
def test_all_of_a_documents_text_is_read_and_nothing_else(format, make, text):
    found = extract(make(), format)
    assert (found.text, found.unread) == (text, "")


FILES = {
    "tax/a.txt": b"The levy.",
    "tax/2023/b.pdf": pdf("First page.", None, "Third page."),
    "Mergers, Acquisitions/10001": b"The deal.",
    "Mergers/c.html": b"<p>The merger.</p>",
    "Mergers/.DS_Store": b"\0\1",
    "loose.md": b"No label.",
}


@pytest.mark.parametrize("form", ["folder", "a.zip", "a.tar.gz"])
def test_a_folder_for_each_label(tmp_path, form, caplog):
    inside = {f"corpus/{name}": content for name, content in FILES.items()}
    write_all(tmp_path, inside | {"a.zip": zipped(inside), "a.tar.gz": tarred(inside)})
    corpus = read_corpus(tmp_path / form.replace("folder", "corpus"))
    assert [name.removeprefix("corpus/") for name in corpus.ids] == sorted(FILES.keys() - {"Mergers/.DS_Store"})
    assert label_sets(corpus) == [{"Mergers, Acquisitions"}, {"Mergers"}, None, {"tax"}, {"tax"}]
    paged = corpus.documents[3]
    assert [paged.page_at(paged.text.index(words)) for words in ("First", "Third")] == [1, 3]
    assert corpus.documents[0].page_at(0) is None
    assert "b.pdf. Page(s) 2 are pictures" in caplog.text


def test_what_cannot_be_read_is_named_and_keeps_its_row(tmp_path, caplog):
    bad = {"scan.pdf": pdf(None), "cut.pdf": b"%PDF-1.4", "cut.docx": b"PK", "photo.jpg": bytes(range(256)) * 9}
    write_all(tmp_path, bad | {"good.txt": "Fine.", "mail.eml": eml("Hi", "There", a_png=bad["photo.jpg"])})
    (tmp_path / "gone.txt").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.txt")
    corpus = read_corpus(tmp_path, labelled=False)
    unread = [*bad, "gone.txt", "pipe.txt"]
    assert dict(zip(corpus.ids, texts(corpus), strict=True)) == {
        "good.txt": "Fine.",
        "mail.eml": "Hi\n\nThere",
        **dict.fromkeys(unread, ""),
    }
    assert all(f"Not read: {tmp_path / name}" in caplog.text for name in unread)
    assert "It is a scan" in caplog.text and "'a.png' in it could not be read" in caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["train/a/1.txt", "test/a/2.txt"], "'test', 'train', which are not labels"),
        (["1.txt", "2.txt"], "has no labels. Put the files in a folder for each"),
        (["train.csv", "test.csv"], "folder of tables"),
        (["train.csv", "README.md"], "folder of tables"),
        (["1.csv", "2.csv", "notes.txt"], "has tables, and also 'notes.txt'"),
    ],
)
def test_a_folder_that_does_not_give_labels_says_why(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_corpus(write_all(tmp_path, dict.fromkeys(files, "Text.")))


def test_a_sheet_of_paths(tmp_path, read, caplog):
    write_all(tmp_path, {"docs/a b.pdf": pdf("One.", "Two."), "docs/c.txt": "Three."})
    rows = [["File", "Kind"], ["docs\\a b.pdf", "x"], [tmp_path / "docs/c.txt", "y"], ["docs/gone.pdf", "x"], ["", "y"]]
    corpus = read(as_csv(rows))
    assert (texts(corpus), corpus.ids[0]) == (["One.\n\nTwo.", "Three.", "", ""], "docs\\a b.pdf")
    assert "files from 'File'; labels from 'Kind'" in caplog.text and "gone.pdf cannot be read" in caplog.text


def test_paths_beside_prose_are_a_choice_and_can_be_joined(tmp_path, read):
    write_all(tmp_path, {"a.pdf": pdf("One.", "Two.")})
    sheet = "file,summary,label\na.pdf,the rent is due today,x\n"
    with pytest.raises(InputError, match=r"'summary', 'file'\. Choose with --text"):
        read(sheet)
    (joined,) = read(sheet, text=["summary", "file"]).documents
    assert (joined.text, joined.page_at(joined.text.index("Two"))) == ("the rent is due today\n\nOne.\n\nTwo.", 2)
    assert read(sheet, text=["summary"]).ids == ["a.pdf"]


def test_paths_are_known_by_being_there_and_names_can_be_taken_literally(tmp_path, read):
    write_all(tmp_path, {"10001": "One.", "b.xml": "Two."})
    assert texts(read("file,label\n10001,x\nb.xml,y\n")) == ["One.", "Two."]
    assert texts(read("text,label\na.pdf,x\n", literal=True)) == ["a.pdf"]


def test_a_scan_with_a_stamp_is_listed():
    found = extract(
        pdf(b"q 612 0 0 792 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID x EI Q BT /F 9 Tf 9 9 Td (No. 7) Tj ET"), ""
    )
    assert found.text == "No. 7" and "Page(s) 1 are pictures" in found.unread


def test_only_an_archive_is_unwrapped(tmp_path, read):
    write_all(tmp_path, {"one/lease/2023/a.txt": "A", "one/lease/2024/b.txt": "B"})
    assert label_sets(read_corpus(tmp_path / "one")) == [{"lease"}, {"lease"}]
    archive = zipped({"README": "Hi", "c/lease/a.txt": "A", "c/nda/b.txt": "B"})
    assert label_sets(read(archive, "a.zip")) == [None, {"lease"}, {"nda"}]


@pytest.mark.parametrize("name", ["letter", "a.log"])
def test_prose_with_any_extension_is_one_document(read, name):
    prose = "Dear Sir\nThe rent, as agreed, is due.\nYours\n"
    assert texts(read(prose, name, labelled=False)) == [prose]


def test_a_text_that_mentions_a_file_is_a_text(read):
    assert texts(read("text\nPlease see report.pdf\n", labelled=False)) == ["Please see report.pdf"]


def test_a_parser_that_crashes_or_hangs_fails_only_its_own_file(monkeypatch):
    monkeypatch.setattr(isolation, "SECONDS", 0.5)
    jobs = [b"a", b"crash", b"b", b"hang", b"c", *[b"swell"] * (os.uname().sysname == "Linux"), b"d"]
    results = [*isolation.isolated(unruly_parser, ((job, "") for job in jobs))]
    assert [r if isinstance(r, bytes) else None for r in results] == [job if len(job) == 1 else None for job in jobs]
