"""Turns a value as each format writes it into the text of a ClassAd expression.

A byte that was not UTF-8 arrives as a surrogate and leaves as an octal escape, so that the ad
holds the same bytes as the daemon's own.
"""

import re
from functools import lru_cache
from typing import Any
from xml.etree import ElementTree

from reconciler.model.text import classad_string

# Stands for a value that cannot be read, which then costs that attribute alone.
ERROR = "error"
MAX_NESTING = 50

_BYTE = re.compile("[\ud800-\udfff]")
# With -long a backslash is itself, except before a quote that does not end the line.
_PLAIN_BACKSLASH = re.compile(r'\\(?!"(?!$))')
_ESCAPE_OR_QUOTE = re.compile(r'(\\.)|"', re.DOTALL)
_XML_TEXT = re.compile(r'<([is])>([^<&"]*)</\1>')


def from_long(text: str) -> str:
    return _with_bytes(_PLAIN_BACKSLASH.sub(r"\\\\", text))


def from_json(value: Any, depth: int = 0) -> str:
    """Converts a JSON value. Raises RecursionError past MAX_NESTING."""
    if type(value) is not dict and type(value) is not list:
        return _json_scalar(value)
    if depth >= MAX_NESTING:
        raise RecursionError
    if isinstance(value, list):
        return _list([from_json(each, depth + 1) for each in value])
    return _record({name: from_json(each, depth + 1) for name, each in value.items()})


def from_xml(text: str) -> str:
    """Converts what lies between <a> and </a>."""
    text = _with_bytes(text)
    if plain := _XML_TEXT.fullmatch(text):
        return plain[2] if plain[1] == "i" else f'"{plain[2]}"'
    try:
        return _xml_element(ElementTree.fromstring(f"<a>{text}</a>")[0])
    except ElementTree.ParseError, IndexError, RecursionError:
        return ERROR


def quoted_name(name: str) -> str:
    if name.isascii() and name.isidentifier():
        return f"'{name}'"
    return "'" + _string(name)[1:-1].replace("'", "\\'") + "'"


# Most values repeat from ad to ad, and the cache lets the ads share them.
@lru_cache(maxsize=1 << 16, typed=True)
def _json_scalar(value: str | float | bool | None) -> str:
    if isinstance(value, str):
        is_expression = value.startswith("/Expr(") and value.endswith(")/")
        return _with_bytes(value[6:-2]) if is_expression else _string(value)
    return "undefined" if value is None else str(value).lower()


def _xml_element(element: ElementTree.Element) -> str:
    text = element.text or ""
    match element.tag:
        case "s":
            return '"' + _ESCAPE_OR_QUOTE.sub(lambda found: found[1] or '\\"', text) + '"'
        case "i" | "e":
            return text
        case "r":
            return f"real({_string(text)})" if text.lstrip("-").isalpha() else text
        case "b":
            return "true" if element.get("v") == "t" else "false"
        case "un":
            return "undefined"
        case "at" | "rt":
            return f"{'absTime' if element.tag == 'at' else 'relTime'}({_string(text)})"
        case "l":
            return _list([_xml_element(each) for each in element])
        case "c":
            return _record({each.get("n", ""): _xml_element(each[0]) for each in element})
    return ERROR


def _list(items: list[str]) -> str:
    return "{" + ",".join(items) + "}"


def _record(attributes: dict[str, str]) -> str:
    return "[" + ";".join(f"{quoted_name(n)}={value}" for n, value in attributes.items()) + "]"


def _string(text: str) -> str:
    if text.isascii():
        return classad_string(text)
    parts = re.split(f"({_BYTE.pattern})", text)
    return (
        '"'
        + "".join(_with_bytes(p) if _BYTE.match(p) else classad_string(p)[1:-1] for p in parts)
        + '"'
    )


def _with_bytes(text: str) -> str:
    return text if text.isascii() else _BYTE.sub(lambda b: f"\\{ord(b[0]) & 0xFF:03o}", text)
