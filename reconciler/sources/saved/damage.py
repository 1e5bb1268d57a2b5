"""Names what a mail program, an editor or a log did to ads that can no longer be read."""

import re

_NAME = r"[A-Za-z_][A-Za-z0-9_.]*+"
_INTACT_ATTRIBUTE = re.compile(rf'[ \t]*+(?:{_NAME}[ \t]*+=|"{_NAME}"[ \t]*+:|<a\s)')
# These find an attribute of any format, however its quotes and spaces were changed.
_ATTRIBUTE = r'\w[ \xa0]=(?:3D)?[ \xa0]|\w(?:["“”]|&quot;):[ \xa0]|(?:<|&lt;)a[ \xa0]n='
_ATTRIBUTE_LINES = re.compile(rf"^(?:(?>.*?(?:{_ATTRIBUTE})).*+(?:\n|\Z)){{3,}}+", re.MULTILINE)
# Lines of a log or of a configuration file can look like attributes, but name none of these.
_PART_OF_AN_AD = re.compile(r"\b(?:Activity|JobStatus|MyType)\b", re.IGNORECASE)

_CHANGED_CHARACTERS = {
    r"(?m)(?:^[ \t]*+|[=:] ?)[“”„]": "has curly quotes, as word processors write them",
    "\xa0": "has no-break spaces, as web pages and mail programs write them",
    r"&quot;|&lt;a|<br\b": "is written as HTML",
    "=3D": "is the source of a mail, encoded as quoted-printable",
    r"\x1b\[": "holds a terminal's colour codes",
}
_PREFIXED = 'has other text before each line, such as a mail\'s "> " or a host name'


def changed_characters(text: str) -> str | None:
    """Returns the cause, in words that follow a file's name, if the text shows a known one."""
    return next(
        (cause for sign, cause in _CHANGED_CHARACTERS.items() if re.search(sign, text)), None
    )


def unreadable_ads(text: str) -> tuple[str, int] | None:
    """Returns the cause and the offset of the first ad in the text that was visibly changed."""
    for lines in _ATTRIBUTE_LINES.finditer(text):
        if _PART_OF_AN_AD.search(lines[0]):
            prefixed = not any(map(_INTACT_ATTRIBUTE.match, lines[0].split("\n")))
            if cause := changed_characters(lines[0]) or (_PREFIXED if prefixed else None):
                return cause, lines.start()
    return None
