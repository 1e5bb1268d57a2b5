"""Finds the ads in what condor_q and condor_status print with -long, -json or -xml.

The library's own parser rejects banners and prompts, takes a cut-off file without complaint, and
slows faster than linearly. This one makes a single pass and holds one stretch of the file at a
time. Its messages never quote the file, which may hold secrets.
"""

import io
import json
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from reconciler.sources.saved import damage, values
from reconciler.sources.saved.records import Record, parses

MAX_FILE = 8 << 30
MAX_ADS = 2_000_000
# Also the most text that may lie between two ads.
MAX_AD = 8 << 20
_A_FEW_ADS = 1 << 16

_NAME = r"[A-Za-z_][A-Za-z0-9_.]*+"
_AD_START = re.compile(
    rf'^[ \t]*+(?P<long>{_NAME}[ \t]++=[ \t])|(?P<xml><c>)|(?P<json>\{{)(?=\s*+"[^"\n]*+"\s*+:)',
    re.MULTILINE,
)
_LONG_END = re.compile(rf"\n(?![ \t]*+{_NAME}[ \t]*+=(?![=?!]))")
# A schedd's history file ends each ad with such a line, in place of a blank one.
_END_OF_AD = re.compile(r"\n[ \t]*+(?:\n|\*\*\* )")
_PROMPT = re.compile(r"\bcondor_(?:q|status)\b|^[ \t]*+(?:#|-- )", re.MULTILINE)
_BLANK_LINE = re.compile(r"\n[ \t]*+\n")
_REMAINS_OF_AN_AD = re.compile(r'</a>|^[ \t]*+"\w++": ', re.MULTILINE)
_XML_NESTING = re.compile(r"<(/?)[cl]>")
_XML_ATTRIBUTE = re.compile(r"""\s*+<a\s++n=(["'])([^<>]*?)\1\s*+>(.*)""", re.DOTALL)
_BANNER = re.compile(r"^[ \t]*+-- (?:Schedd|Submitter): (\S++) : (<[^\s>]*+>)?", re.MULTILINE)
_TABLE = re.compile(
    r"^[ \t]*+(?:OWNER +BATCH_NAME|ID +OWNER|Name +OpSys|Machine +Platform|MyType +TargetType"
    r"|Total for (?:query|all users):|\d+ jobs; )",
    re.MULTILINE,
)
_NO_JOBS = re.compile(r"\s*+(?:All queues are empty|[][\s]*+$|<\?xml|<(?:!DOCTYPE |/)?classads)")
_TOOL_FAILED = re.compile(r"Failed to (?:fetch|connect)|: (?:command )?not found|^Error\b", re.M)
# Two ads differ in one of these. In one ad any other attribute may be given twice.
_IDENTITY = {"name", "globaljobid", "clusterid", "procid"}
_decode_json = json.JSONDecoder(strict=False).raw_decode


class BadDump(Exception):
    """Says what is wrong with the file, in words that follow its name."""


class Banner(NamedTuple):
    """The schedd that condor_q said the next ads are from."""

    name: str = ""
    address: str = ""


def read(path: Path) -> Iterator[tuple[Record, Banner]]:
    """Yields each ad of a file. Raises BadDump or OSError, perhaps after some ads."""
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size > MAX_FILE:
            raise _too_large()
        # PowerShell saves output as UTF-16, with a byte order mark.
        encoding = json.detect_encoding(file.peek(4))
        try:
            with io.TextIOWrapper(file, encoding, "surrogateescape") as text:
                yield from _Scanner(text).ads()
        except UnicodeError:
            raise BadDump("is cut off, or is not text") from None


class _Scanner:
    def __init__(self, file: io.TextIOWrapper) -> None:
        self._file = file
        self._text, self._at, self._ended = "", 0, False
        self._size = self._lines_dropped = 0
        self._banner = Banner()
        # What must still close the list of ads that is being read.
        self._closer = ""
        self._has_table = False
        # By MyType, the attributes that every -long ad so far has had.
        self._usual: dict[str, set[str]] = {}
        self._last_places: dict[str, int] = {}
        self._last_type = ""

    def ads(self) -> Iterator[tuple[Record, Banner]]:
        readers = {"long": self._long, "json": self._json, "xml": self._xml}
        found_any = False
        while True:
            self._refill()
            start = _AD_START.search(self._text, self._at, self._at + MAX_AD)
            if start is None:
                break
            syntax = start.lastgroup or ""
            self._pass_over(start.start(syntax), syntax)
            self._refill()
            yield readers[syntax](), self._banner
            found_any = True
        if len(self._text) - self._at > MAX_AD:
            raise self._bad(f"has no ad in {MAX_AD >> 20} MiB of text, from")
        rest = self._text[self._at :]
        self._pass_over(len(self._text), "")
        if self._ends_in_a_name(rest):
            raise self._bad("is cut off in the middle of an ad at")
        if self._closer:
            raise BadDump(f"is cut off: it ends before its closing {self._closer}")
        if self._has_table and not found_any:
            raise BadDump("holds the default table, which leaves out most of each ad")
        if not found_any and _TOOL_FAILED.search(rest):
            raise BadDump("holds no ads, but the error of a command that failed")
        if not found_any and not _says_no_jobs(rest):
            raise BadDump("holds no ads in the -long, -json or -xml format")

    def _refill(self) -> None:
        """Reads on, so that any ad within the size limit lies whole in the text."""
        if self._ended or len(self._text) - self._at > MAX_AD:
            return
        more = self._file.read(2 * MAX_AD)
        self._size += len(more)
        if self._size > MAX_FILE:
            raise _too_large()
        if "\0" in more:
            raise BadDump("is not text; if it is compressed or an archive, unpack it first")
        self._lines_dropped += self._text.count("\n", 0, self._at)
        self._text, self._at = self._text[self._at :] + more, 0
        self._ended = len(more) < 2 * MAX_AD

    def _pass_over(self, end: int, next_format: str) -> None:
        between = self._text[self._at : end]
        if between.strip(", \t\n"):
            self._refuse_changed_ads(between)
            if self._closer and not between.lstrip(", \t\n").startswith(self._closer):
                raise self._bad("is cut off or damaged at")
            if not self._closer and _REMAINS_OF_AN_AD.search(between):
                raise self._bad("has lost the beginning of the ad at")
            self._has_table |= bool(_TABLE.search(between))
            if banners := _BANNER.findall(between):
                self._banner = Banner(*banners[-1])
            self._closer = ""
            opening = between.rstrip()
            if next_format == "json" and opening.endswith("["):
                self._closer = "]"
            elif opening.rfind("<classads") > opening.rfind("</classads>"):
                self._closer = "" if opening.endswith("<classads/>") else "</classads>"
        self._at = end

    def _refuse_changed_ads(self, text: str) -> None:
        """Names the cause if the text, which begins at the present place, holds such ads."""
        if found := damage.unreadable_ads(text):
            cause, offset = found
            self._at += offset
            raise self._bad(f"{cause}, from")

    def _damaged(self, problem: str, end: int) -> BadDump:
        """Returns the refusal of the ad that begins at the present place and fails at `end`."""
        self._refuse_changed_ads(self._text[self._at : self._at + _A_FEW_ADS])
        self._at = end
        return self._bad(problem)

    def _long(self) -> Record:
        stop = _LONG_END.search(self._text, self._at, self._at + MAX_AD)
        end = stop.start() if stop else len(self._text)
        self._limit(end)
        lines = self._text[self._at : end].split("\n")
        names, written = zip(*map(_long_attribute, lines), strict=True)
        record = Record.of(names, written, values.from_long)
        if len(record.places) < len(names) and _are_several_ads(names, written):
            raise self._bad("lacks the blank lines between its ads, from")
        # No user can set MyType, so whatever spoiled it was done to the file.
        if record.has("MyType") and not record.text("MyType"):
            self._refuse_changed_ads("\n".join(lines))
        self._at = end
        # The tools end every ad with a blank line.
        if not _END_OF_AD.match(self._text, end):
            self._require_whole(names, record)
        if record.places is not self._last_places:
            self._last_places, self._last_type = record.places, record.text("MyType")
            usual = self._usual.setdefault(self._last_type, set(record.places))
            usual.intersection_update(record.places)
        return record

    def _require_whole(self, names: tuple[str, ...], record: Record) -> None:
        following = _AD_START.search(self._text, self._at)
        if following and following["long"]:
            between = self._text[self._at : following.start()]
            if not (_BLANK_LINE.search(between) or _PROMPT.search(between)):
                if cause := damage.changed_characters(between):
                    self._at += 1
                    raise self._bad(f"{cause}, at")
                raise self._bad("has stray text, or a line broken in two, as mail programs do, at")
        if self._is_cut_short(names, record):
            raise self._bad("is cut off in the middle of an ad at")

    def _is_cut_short(self, names: tuple[str, ...], record: Record) -> bool:
        # The tools sort attributes by name, so the ads before it show how far it should go.
        if not parses(record.values[-1], record.syntax):
            return True
        order = [name.lower() for name in names]
        # Ads with no MyType were saved with -attributes, and need not be alike.
        my_type = record.text("MyType") or self._last_type
        usual = self._usual.get(my_type, set()) if my_type else set()
        lacking = usual.difference(order)
        if order != sorted(order):
            # Old releases did not.
            return len(lacking) > len(usual) / 4
        return any(name > order[-1] for name in lacking)

    def _ends_in_a_name(self, rest: str) -> bool:
        """Returns whether the beginning of another attribute follows the last -long ad."""
        name = rest.lstrip().removesuffix(" =").removesuffix(" ").lower()
        if not (self._last_places and re.fullmatch(_NAME, name)):
            return False
        in_the_ad = not _BLANK_LINE.match(rest)
        return in_the_ad or any(each.startswith(name) for each in self._last_places)

    def _json(self) -> Record:
        try:
            ad, end = _decode_json(self._text, self._at)
            self._limit(end)
            record = Record.of(tuple(ad), tuple(map(values.from_json, ad.values())))
        except RecursionError:
            raise self._too_deep() from None
        except ValueError as error:
            unclosed = "Unterminated" in str(error) and not self._ended
            end = len(self._text) if unclosed else getattr(error, "pos", self._at)
            self._limit(end)
            raise self._damaged("is cut off or damaged at", end) from None
        self._at = end
        return record

    def _xml(self) -> Record:
        parts, depth, mark = [], 0, self._at + len("<c>")
        for tag in _XML_NESTING.finditer(self._text, self._at):
            depth += -1 if tag[1] else 1
            if depth > values.MAX_NESTING + 1:
                raise self._too_deep()
            self._limit(tag.end())
            if depth == (1 if tag[1] else 2) or depth == 0:
                part, mark = self._text[mark : tag.start()], tag.start()
                # To XML it is the same tag, and the ad is not split there.
                parts.append(part.replace("</a>", "</a >") if depth == 1 else part)
            if depth == 0:
                *pieces, rest = "".join(parts).split("</a>")
                pairs = list(map(_xml_attribute, pieces))
                if None in pairs or rest.strip():
                    break
                self._at = tag.end()
                names, written = zip(*pairs, strict=True) if pairs else ((), ())
                return Record.of(names, written, values.from_xml)
        else:
            self._limit(len(self._text))
        raise self._damaged("is cut off or damaged in the ad at", self._at)

    def _limit(self, end: int) -> None:
        if end - self._at >= MAX_AD - 1:
            raise self._bad(f"has an ad larger than {MAX_AD >> 20} MiB, the limit, at")

    def _too_deep(self) -> BadDump:
        return self._bad(f"nests values more than {values.MAX_NESTING} deep, the limit, at")

    def _bad(self, problem: str) -> BadDump:
        line = self._lines_dropped + self._text.count("\n", 0, self._at) + 1
        return BadDump(f"{problem} line {line:,}")


def _too_large() -> BadDump:
    return BadDump(f"is larger than {MAX_FILE >> 30} GiB, the limit for one file")


def _are_several_ads(names: tuple[str, ...], written: tuple[str, ...]) -> bool:
    lower = [name.lower() for name in names]
    # A cluster's own ad, whose attributes its jobs inherit, has the ProcId -1.
    identities = {
        pair
        for pair in zip(lower, written, strict=True)
        if pair[0] in _IDENTITY and pair[1] != "-1"
    }
    return len(dict(identities)) < len(identities) and len(set(lower)) < len(lower) * 0.9


def _says_no_jobs(text: str) -> bool:
    return all(_NO_JOBS.match(line) or _PROMPT.search(line) for line in text.split("\n"))


# Most lines repeat from ad to ad, and the cache lets the ads share them.
@lru_cache(maxsize=1 << 16)
def _long_attribute(line: str) -> tuple[str, str]:
    name, _, value = line.partition("=")
    return name.strip(), value.strip()


@lru_cache(maxsize=1 << 16)
def _xml_attribute(piece: str) -> tuple[str, str] | None:
    found = _XML_ATTRIBUTE.match(piece)
    return (found[2], found[3]) if found else None
