"""Tables and documents in the formats that users bring, written by other libraries than those that read them."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import signal
import tarfile
import time
import zipfile
import zlib
from compression import zstd
from email.message import EmailMessage

from wholedoc.data import isolation


def texts(corpus):
    return [document.text for document in corpus.documents]


def label_sets(corpus):
    return [
        {label for label, on in zip(corpus.labels.values, row, strict=True) if on} if labelled else None
        for row, labelled in zip(corpus.truth, corpus.labelled, strict=True)
    ]


def as_csv(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return stream.getvalue()


def records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def frame(rows):
    import pandas

    return pandas.DataFrame(rows[1:], columns=rows[0])


def saved(save):
    save(stream := io.BytesIO())
    return stream.getvalue()


def xlsx(merged=None, **sheets):
    import xlsxwriter

    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"strings_to_formulas": False, "default_date_format": "d/m/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        if merged:
            sheet.merge_range(*merged)
    return stream.getvalue()


def xls(rows):
    import xlwt

    sheet = (book := xlwt.Workbook()).add_sheet("One")
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            sheet.write(number, column, cell)
    return saved(book.save)


def ods(rows):
    from odf import opendocument, table, teletype, text

    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="One")
    book.spreadsheet.addElement(sheet)
    for cells in rows:
        sheet.addElement(row := table.TableRow())
        for value in cells:
            row.addElement(cell := table.TableCell(valuetype="string"))
            for line in value.split("\n"):
                cell.addElement(paragraph := text.P())
                teletype.addTextToElement(paragraph, line)
    return saved(book.write)


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()


def _pandas_json(orient):
    return lambda rows: frame(rows).to_json(orient=orient).encode()


def _json_lines(rows):
    return "".join(json.dumps(record) + "\n" for record in records(rows)).encode()


# From a header and rows of strings to a file's content, by the file's name.
TABLES = {
    "plain.csv": lambda rows: as_csv(rows).encode(),
    "excel.csv": lambda rows: as_csv(rows, delimiter=";", lineterminator="\r\n").encode("utf-8-sig"),
    "excel.txt": lambda rows: as_csv(rows, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "pandas.csv": lambda rows: frame(rows).to_csv().encode(),
    "a.csv.gz": lambda rows: gzip.compress(as_csv(rows).encode()),
    "a.csv.bz2": lambda rows: bz2.compress(as_csv(rows).encode()),
    "a.csv.zip": lambda rows: zipped({"a.csv": as_csv(rows), "README.txt": "Hello"}),
    "a.tgz": lambda rows: tarred({"data/a.csv": as_csv(rows).encode()}),
    "a.xlsx": lambda rows: xlsx(One=rows),
    "titled.xlsx": lambda rows: xlsx(Notes=[["Read me"]], Data=[["Export"], [], *([None, *row] for row in rows)]),
    "a.xls": xls,
    "a.ods": ods,
    "a.jsonl": _json_lines,
    "a.jsonl.xz": lambda rows: lzma.compress(_json_lines(rows)),
    "a.jsonl.zst": lambda rows: zstd.compress(_json_lines(rows)),
    "lines.json": _json_lines,
    "list.json": lambda rows: json.dumps(records(rows), indent=1).encode("utf-16"),
    "wrapped.json": lambda rows: json.dumps({"version": 2, "data": records(rows)}).encode(),
    "nested.json": lambda rows: json.dumps([{"data": record} for record in records(rows)]).encode(),
    "lists.json": lambda rows: json.dumps(frame(rows).to_dict("list")).encode(),
    **{f"{orient}.json": _pandas_json(orient) for orient in ("columns", "index", "split", "table")},
    "a.parquet": lambda rows: frame(rows).to_parquet(),
}


def pdf(*pages):
    """A page is a line of text, or None for a picture, or the bytes that draw it."""
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b"", b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"]
    for page in pages:
        drawn = f"BT /F 9 Tf 20 700 Td ({page}) Tj ET".encode() if isinstance(page, str) else page
        packed = zlib.compress(drawn or b"q 99 0 0 99 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID x EI Q", 1)
        objects.append(b"<</Length %d/Filter/FlateDecode>>stream\n%s\nendstream" % (len(packed), packed))
        head = b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>"
        objects.append(head + b"/Contents %d 0 R>>" % len(objects))
    kids = b" ".join(b"%d 0 R" % number for number in range(5, len(objects) + 1, 2))
    objects[1] = b"<</Type/Pages/Kids[%s]/Count %d>>" % (kids, len(pages))
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer\n<</Root 1 0 R>>\n%%EOF\n"


def docx(*paragraphs, table=(), header=None, xml=None):
    import docx

    document = docx.Document()
    for paragraph in paragraphs:
        last = document.add_paragraph(paragraph)
    if xml:
        last._p.extend(docx.oxml.parse_xml(f"<w:p {docx.oxml.ns.nsdecls('w')}>{xml}</w:p>"))
    if table:
        for row, cells in zip(document.add_table(len(table), len(table[0])).rows, table, strict=True):
            for cell, text in zip(row.cells, cells, strict=True):
                cell.text = text
    if header:
        document.sections[0].header.paragraphs[0].text = header
    return saved(document.save)


def eml(subject, body, html=None, **attachments):
    (message := EmailMessage())["Subject"] = subject
    message.set_content(body)
    if html:
        message.add_alternative(html, subtype="html")
    for name, content in attachments.items():
        message.add_attachment(content, "application", "octet-stream", filename=name.replace("_", "."))
    return bytes(message)


def write_all(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def unruly_parser(content, format):
    if content == b"crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if content == b"hang":
        time.sleep(60)
    return len(bytearray(2 * isolation.MEMORY)) if content == b"swell" else content
