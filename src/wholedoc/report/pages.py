"""HTML from the templates. Everything that is put in them is escaped, and no page loads anything from elsewhere."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from wholedoc.core.evidence import Explanations
from wholedoc.data.files import replacing
from wholedoc.report.highlights import highlighted


@cache
def template(name: str) -> Template:
    layout: dict[str, Any] = {"trim_blocks": True, "lstrip_blocks": True}
    pages = Environment(loader=PackageLoader("wholedoc.report"), autoescape=True, undefined=StrictUndefined, **layout)
    pages.filters |= {"commas": "{:,}".format, "percent": "{:.0%}".format, "score": "{:.3f}".format}
    return pages.get_template(name)


def write_page(path: Path, name: str, **values: Any) -> None:
    with replacing(path) as stream:
        stream.writelines(template(name).generate(**values))


def write_explanations(pieces: Iterable[Explanations], path: Path) -> None:
    write_page(path, "explanations.html", documents=(one for piece in pieces for one in highlighted(piece)))
