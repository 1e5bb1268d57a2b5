"""The pages under docs/, as HTML, so that a link in an alert needs no outside web site."""

import posixpath
import re
from functools import cache
from itertools import cycle, pairwise
from pathlib import Path
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

# In a checkout this is a link to the top-level docs/. A wheel holds the files themselves.
DOCS = Path(__file__).with_name("docs")
INDEX = "README.md"


@cache
def addresses() -> dict[str, str]:
    """Returns the address at which each file is served: "checks/x" for "checks/x.md"."""
    return {
        str(path.relative_to(DOCS)): f"{prefix}/{path.stem}"
        for folder, prefix in ((".", "manual"), ("maintainers", "manual"), ("checks", "checks"))
        for path in (DOCS / folder).glob("*.md")
    } | {INDEX: "manual/"}


def page_at(address: str) -> Markup | None:
    return next((rendered(file, "../") for file, at in addresses().items() if at == address), None)


@cache
def rendered(file: str, root: str) -> Markup:
    """Returns a file as HTML, for an address from which `root` leads up to the overview."""
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = markdown.parse((DOCS / file).read_text(encoding="utf-8"))
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            token.attrSet("id", _anchor(tokens[index + 1].content))
        # A table's alignment is an inline style, which the content security policy forbids.
        token.attrs.pop("style", None)
        if token.children:
            token.children = [child for child in token.children if child.type != "image"]
            for child in token.children:
                if child.type == "link_open":
                    _redirect(child, file, root)
    _label_cells(tokens)
    return Markup(markdown.renderer.render(tokens, markdown.options, {}))


def _label_cells(tokens: list[Token]) -> None:
    """Gives each cell its column's heading, which a phone shows in place of the columns."""
    headings: list[str] = []
    for token, following in pairwise(tokens):
        if token.type == "table_open":
            headings = []
        elif token.type == "th_open":
            headings.append("".join(child.content for child in following.children or ()))
        elif token.type == "tbody_open":
            labels = cycle(headings)
        elif token.type == "td_open":
            token.attrSet("data-label", next(labels))


def _anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def _redirect(link: Token, file: str, root: str) -> None:
    """Points a link at the served page. One to any other file of the project becomes text."""
    target = urlsplit(str(link.attrs["href"]))
    if target.scheme or not target.path:
        return
    other = posixpath.normpath(posixpath.join(posixpath.dirname(file), target.path))
    if other == "checks":
        link.attrSet("href", f"{root}manual/#checks")
    elif address := addresses().get(other):
        link.attrSet("href", f"{root}{address}#{target.fragment}".removesuffix("#"))
    else:
        del link.attrs["href"]
