"""Keeps text from ads as text, in sentences, shell commands and ClassAd expressions."""

import shlex
from functools import lru_cache


def printable(text: str) -> str:
    """Spells out control characters, so the text is one line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


# Remedies share most of their words, and a dead rack makes thousands.
@lru_cache
def shell_word(text: str) -> str:
    if text.isprintable():
        return shlex.quote(text)
    return "$'" + _escaped(text, quote="'") + "'"


def classad_string(text: str) -> str:
    return '"' + _escaped(text, quote='"') + '"'


def _escaped(text: str, quote: str) -> str:
    """Returns the text with backslash escapes, which bash's $'' and ClassAd strings share."""
    text = text.replace("\\", "\\\\").replace(quote, "\\" + quote)
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() else "".join(f"\\{b:03o}" for b in c.encode(errors="replace"))
        for c in text
    )


def command(*words: str) -> str:
    return " ".join(map(shell_word, words))


@lru_cache
def comment(text: str) -> str:
    """Returns the text as shell comments, so that a whole remedy can be pasted."""
    return "\n".join(f"# {printable(line)}" for line in text.splitlines())


@lru_cache(maxsize=1 << 12)
def duration(seconds: float) -> str:
    seconds = abs(seconds)
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 7200:
        return f"{seconds / 60:.0f} min"
    if seconds < 172_800:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 86_400:.0f} days"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}..."
