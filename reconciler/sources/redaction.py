"""Takes secrets out of the messages that HTCondor writes into a job, as soon as they are read.

A message about a failed transfer quotes its URL, and one about a failed start the arguments.
"""

import re
from collections.abc import Iterable, Sequence

from classad2 import ClassAd

from reconciler.matchmaking.untrusted import defines
from reconciler.sources.queries.decoding import value_of

_MESSAGES = ("holdreason", "lastholdreason", "vacatereason", "removereason")
_ARGUMENTS = " with arguments "
_AFTER_ARGUMENTS = ": (errno="
_HOST = re.compile(r"[\w.-]*(?::\d{1,5})?|\[[0-9a-fA-F:.]+\](?::\d{1,5})?")
_CLOSING = ")|'\",.;:"
_WORD_WITH_A_MARK = re.compile(r"(?<!\S)[^\s:?]*+[:?]\S++")
_PASSWORD = re.compile(r"^[^:@]*+:.+@")


def redact(jobs: Iterable[ClassAd], attributes: Sequence[str]) -> None:
    """Changes these ads, which were read with these attributes."""
    messages = [name for name in attributes if name.lower() in _MESSAGES]
    for job in jobs if messages else ():
        for name in messages:
            if defines(job, name):
                text = value_of(job, name)
                job[name] = redacted(text) if isinstance(text, str) else ""


def redacted(message: str) -> str:
    """Returns the message with no arguments, and of each URL only the scheme and host."""
    before, found, rest = message.partition(_ARGUMENTS)
    if found:
        _, mark, error = rest.rpartition(_AFTER_ARGUMENTS)
        message = before + (mark + error if mark else "")
    return _WORD_WITH_A_MARK.sub(lambda word: _redacted_word(word[0]), message)


def _redacted_word(word: str) -> str:
    text = word.rstrip(_CLOSING)
    closing = word[len(text) :].lstrip(".")
    # A download is named after the end of its URL, query and all.
    text, query, _ = text.partition("?")
    scheme, is_url, rest = text.partition("://")
    if is_url:
        return f"{scheme}://{_host(rest, word)}/...{closing}"
    if query:
        return f"{_PASSWORD.sub('...@', text)}?...{closing}"
    # A proxy may be given with no scheme.
    return _PASSWORD.sub("...@", word)


def _host(after_scheme: str, word: str) -> str:
    """Returns the host and port, or "" if they could be part of a password."""
    authority = after_scheme.partition("#")[0].partition("/")[0]
    host = authority.rpartition("@")[2]
    # A password that was not escaped can hold any of the marks that end a host.
    ends_early = word.partition("://")[2].count("@") > authority.count("@")
    return host if _HOST.fullmatch(host) and not ends_early else ""
