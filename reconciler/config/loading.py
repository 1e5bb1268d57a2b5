"""Reads the settings file."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from reconciler.config.settings import Settings
from reconciler.config.wording import dotted, wording
from reconciler.model.errors import UserError
from reconciler.model.text import printable

MAX_BYTES = 1 << 20
_TOML_IN_BRIEF = (
    'Text goes in "straight quotes", or in \'single ones\' if it holds " or \\. A number has no '
    "unit, true and false are lower case, and a time is like 2027-03-31T18:00:00."
)


def load(path: Path | None, **flags: Any) -> Settings:
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    try:
        return Settings.model_validate((_read(path) if path else {}) | given, context=path)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            place = problem["loc"]
            if place[0] in given:
                origin = "--pool" if place[0] == "collectors" else f"--{place[0]}"
            else:
                origin = f"{path}: {dotted(place)}"
            problems.append(f"{origin}: {wording(problem)}")
        raise UserError("\n".join(map(printable, problems))) from None


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise UserError(f"{path} is larger than 1 MiB, the limit for a settings file.")
        text = content.decode("utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise UserError(f"Cannot read the settings file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}.\n{_hint(text, error)}") from None
    except RecursionError:
        raise UserError(f"{path} nests its values too deeply to be a settings file.") from None


def _hint(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Returns advice on a TOML error. It quotes no line, since a line may hold a secret."""
    if at := re.search(r"at line (\d+), column (\d+)", str(error)):
        culprit = text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :][:1]
        if not culprit.isascii() and not culprit.isalnum():
            name = unicodedata.name(culprit, "strange character").lower()
            return f"A {name} is there, as in text pasted from a web page. Type that part again."
        if culprit == "`":
            return "A backtick is there, as in a block copied from Markdown. Remove the ``` lines."
    if re.search(r"\r(?!\n)", text):
        return "A line ends in a carriage return alone. Save the file with Unix line ends."
    return _TOML_IN_BRIEF
