"""Small files that stand for huge ones are refused, in a process with little memory and time."""

import gzip
import io
import subprocess
import sys
import zipfile

import pytest

import papers

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from wholedoc.cli import main
main(sys.argv[1:])
"""
MEGABYTE = b"a" * 1_000_000


def zip_bomb(name):
    """It says that it holds two gigabytes."""
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, MEGABYTE)
        archive.infolist()[0].file_size = 2_000_000_000
    return stream.getvalue()


def parquet_bomb():
    import pyarrow as pa
    import pyarrow.parquet as pq

    texts = pa.DictionaryArray.from_arrays(pa.array([0] * 100_000), pa.array(["a" * 100_000]))
    return papers.saved(lambda stream: pq.write_table(pa.table({"text": texts}), stream, store_schema=False))


def far_corner():
    return papers.xlsx(One=[["text"], *[[]] * 1_000_000, [*[None] * 16_000, "a"]])


PAST_A_LIMIT = {
    "bomb.csv.gz": (lambda: gzip.compress(MEGABYTE) * 10_000, "expands to over 200 times"),
    "bomb.jsonl.gz": (lambda: gzip.compress(b'{"text": "%s"}\n' % MEGABYTE) * 10_000, "expands to over 200 times"),
    "bomb.tar.gz": (lambda: gzip.compress(MEGABYTE) * 10_000, "expands to over 200 times"),
    "bomb.zip": (lambda: zip_bomb("a.csv"), "expands to over 200 times"),
    "bomb.docx": (lambda: zip_bomb("word/document.xml"), "expands to over 200 times"),
    "bomb.parquet": (parquet_bomb, "expands to over 200 times"),
    "corner.xlsx": (far_corner, "too large"),
    "deep.json": (lambda: b"[" * 10_000_000, "limit is 100 levels"),
    "deep.jsonl": (lambda: b'{"text": "a", "b": %s%s}' % (b"[" * 100, b"]" * 100), "limit is 100 levels"),
    "long.csv": (lambda: b"text\n" + MEGABYTE * 51, "limit is 50,000,000"),
    "wide.csv": (lambda: b"a," * 1_000_000, "over 100,000 columns"),
    "labels.csv": (lambda: b"text,label\n" + b"".join(b"t,%d\n" % n for n in range(50_001)), "limit is 50,000"),
}


def inspected(path):
    return subprocess.run([sys.executable, "-c", CAPPED, "inspect", path], capture_output=True, text=True, timeout=100)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps memory")
@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused(tmp_path, name):
    make, message = PAST_A_LIMIT[name]
    run = inspected(papers.write_all(tmp_path, {name: make()}) / name)
    # An unreadable document is listed, and does not stop the run.
    assert run.returncode == (0 if name.endswith(".docx") else 2), run.stderr
    assert name in run.stderr and message in run.stderr and "Traceback" not in run.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps memory")
def test_a_file_too_large_to_hold_is_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(5_000_000_000)
    assert "limit of 4,000,000,000 bytes" in inspected(tmp_path / "a.csv").stderr


def test_nesting_up_to_the_limit_is_read(read):
    assert len(read('{"text": "a [[[", "label": "b", "c": %s%s}' % ("[" * 99, "]" * 99), "a.jsonl")) == 1  # noqa: UP031
