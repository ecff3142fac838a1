import logging

import pytest

from wholedoc.data.reading import read_corpus

from papers import write_all


@pytest.fixture(autouse=True)
def hear_everything(caplog):
    caplog.set_level(logging.INFO, "wholedoc")


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        return read_corpus(write_all(tmp_path, {name: content}) / name, **options)

    return read
