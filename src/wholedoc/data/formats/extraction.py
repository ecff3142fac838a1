"""The text of one document: plain, HTML, an e-mail, a PDF or a Word file."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from wholedoc.core.document import check_length
from wholedoc.core.errors import InputError, listing
from wholedoc.data.files import check_expansion, encoding_of, ending_of

_BLOCKS = (
    "address,article,aside,blockquote,br,caption,dd,details,div,dl,dt,fieldset,figcaption,figure,footer,form,"
    "h1,h2,h3,h4,h5,h6,header,hr,li,main,nav,ol,option,p,pre,section,summary,table,title,tr,ul"
)
# XHTML may close these at once, and an HTML parser would take the rest of the page to be inside them.
_SELF_CLOSED = re.compile(r"<(script|style|title|textarea|iframe|template)\b[^<>]{0,2000}/>", re.IGNORECASE)
_STAMP = 100  # characters, such as a scanner or a court adds to a page
_BREAK = "\u2029"  # stands for the end of a block, while HTML's own white space is collapsed
_WORD_PARTS = "header", "document", "footnotes", "endnotes", "footer"
_WORD_MARKS = {"p": "\n", "br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-", "tr": "\n"}
_WORD_UNREAD = {"moveFrom", "del", "pPr"}  # old text, and tab stops


class Extract(NamedTuple):
    text: str
    pages: tuple[int, ...] = ()  # the offset at which each starts
    unread: str = ""  # what was left out of it, in words


def extract(content: bytes, format: str) -> Extract:
    """A format that is not known here is tried as plain text."""
    if content.startswith(b"{\\rtf"):
        raise InputError("RTF is not read. Save it as DOCX or PDF.")
    found = EXTRACTORS.get(".pdf" if content.startswith(b"%PDF-") else format, _plain)(content)
    check_length(len(found.text))
    return found


def _plain(content: bytes) -> Extract:
    if (encoding := encoding_of(content)) is None:
        raise InputError("It is not text, HTML, EML, PDF or DOCX. Save it as one of those.")
    return Extract(io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read())


def _html(content: bytes) -> Extract:
    return Extract(_without_tags(_plain(content).text))


def _without_tags(html: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(_SELF_CLOSED.sub(r"<\1></\1>", html))
    page.strip_tags(["script", "style", "template"])
    for selector, gap in (_BLOCKS, _BREAK), ("td,th", " "):
        for node in page.css(selector):
            node.insert_before(gap)
            node.insert_after(gap)
    blocks = (page.root.text() if page.root else "").split(_BREAK)
    return "\n".join(filter(None, (" ".join(block.split()) for block in blocks)))


def _email(content: bytes) -> Extract:
    """The subject, the body and the attachments."""
    import email
    import email.policy

    unread: list[str] = []

    def texts(part: Any) -> Iterator[str]:
        yield str(part["subject"] or "")
        if part.get_content_type() == "multipart/alternative":
            forms = ["\n\n".join(filter(None, texts(form))) for form in part.iter_parts()]
            # The plainest, unless that only says to open the HTML.
            yield next((form for form in forms if len(form) >= max(map(len, forms)) / 3), "")
        elif part.is_multipart():
            for inner in part.get_payload():
                yield from texts(inner)
        elif part.get_content_maintype() == "text" and (text := _as_declared(part)):
            yield (_without_tags(text) if part.get_content_subtype() == "html" else text).strip()
        else:
            name = part.get_filename() or f"a part of type {part.get_content_type()}"
            format = ".html" if part.get_content_subtype() == "html" else ending_of(name)[0]
            try:
                found = extract(part.get_payload(decode=True), format)
            except Exception:  # one bad attachment does not lose the rest
                found = Extract("", unread=name)
            unread.extend([name] * bool(found.unread))
            yield found.text.strip()

    text = "\n\n".join(filter(None, texts(email.message_from_bytes(content, policy=email.policy.default))))
    return Extract(text, unread=f"All or part of {listing(unread)} in it could not be read." if unread else "")


def _as_declared(part: Any) -> str | None:
    try:
        return part.get_content(errors="strict").replace("\r\n", "\n")
    except LookupError, UnicodeError:
        return None


def _pdf(content: bytes) -> Extract:
    import pypdfium2

    texts, scans = [], []
    with pypdfium2.PdfDocument(content) as pdf:
        for number, page in enumerate(pdf, 1):
            # pdfium puts one of these two where a hyphen broke a word at the end of a line.
            texts.append(re.sub("[\r\x02\ufffe]", "", page.get_textpage().get_text_bounded()))
            if _is_picture(page, texts[-1].strip()):
                scans.append(number)
            page.close()
    if scans and not any(map(str.strip, texts)):
        raise InputError("It is a scan, with no text. Put it through OCR.")
    starts = accumulate((len(text) + 2 for text in texts[:-1]), initial=0)
    return Extract(
        "\n\n".join(texts),
        (*starts,),
        f"Page(s) {listing(scans)} are pictures, with little or no text." if scans else "",
    )


def _is_picture(page: Any, text: str) -> bool:
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

    if not text:
        return next(page.get_objects(), None) is not None
    boxes = (image.get_bounds() for image in page.get_objects([FPDF_PAGEOBJ_IMAGE]))
    area = page.get_width() * page.get_height()
    return len(text) < _STAMP and sum((right - left) * (top - bottom) for left, bottom, right, top in boxes) > area / 2


def _word(content: bytes) -> Extract:
    """From the XML itself: libraries pass over text boxes, tracked insertions, content controls or notes."""
    from xml.etree import ElementTree

    tags: set[str] = set()

    def texts(element: ElementTree.Element) -> Iterator[str]:
        if (tag := element.tag.rpartition("}")[2]) == "tc":
            yield "".join(text for inner in element for text in texts(inner)).strip() + "\t"
        elif tag == "AlternateContent":  # one thing, for newer and for older programs
            yield max(("".join(texts(form)) for form in element), key=len, default="")
        elif tag not in _WORD_UNREAD:
            tags.add(tag)
            yield from (text for inner in element for text in texts(inner))
            yield element.text or "" if tag == "t" else _WORD_MARKS.get(tag, "")

    with zipfile.ZipFile(io.BytesIO(content)) as package:
        names = sorted(package.namelist())
        parts = [name for kind in _WORD_PARTS for name in names if re.fullmatch(rf"word/{kind}\d*\.xml", name)]
        if not parts:
            raise ValueError("it has no text part")
        check_expansion("It", len(content), sum(package.getinfo(name).file_size for name in parts))
        each = ("".join(texts(ElementTree.parse(package.open(name)).getroot())) for name in parts)
        text = "\n\n".join(filter(None, dict.fromkeys(text.replace("\t\n", "\n").strip() for text in each)))
    return Extract(text, unread="Another file is embedded in it. Save it again in Word." * ("altChunk" in tags))


EXTRACTORS: dict[str, Callable[[bytes], Extract]] = {
    **dict.fromkeys((".txt", ".text", ".md", ".markdown", ".rst"), _plain),
    **dict.fromkeys((".html", ".htm", ".xhtml"), _html),
    ".eml": _email,
    ".pdf": _pdf,
    ".docx": _word,
}
