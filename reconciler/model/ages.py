"""Keeps the ages in a finding's summary as numbers, so that they are worded when it is shown."""

import re
import secrets
from collections.abc import Sequence
from datetime import datetime
from typing import Self

from msgspec import Struct

from reconciler.model.text import duration, printable

# No text from an ad can hold this, since it is new in each process and never shown.
_MARK = secrets.token_hex(8)
_MARKED = re.compile(rf"{_MARK}\((-?\d+)\)")


def growing(seconds: float) -> str:
    """Returns a placeholder for an age. Only a Description's summary may hold one."""
    return f"{_MARK}({round(abs(seconds))})"


def shrinking(seconds: float) -> str:
    """Returns a placeholder for the time that is left until something."""
    return f"{_MARK}({-max(1, round(seconds))})"


class Sentence(Struct, frozen=True, gc=False, array_like=True):
    # When the daemons said what it tells.
    read: datetime
    # Text, and seconds as they were then: an age, or if negative a time that was left.
    parts: Sequence[str | int]

    @classmethod
    def of(cls, summary: str, read: datetime) -> Self:
        pieces = enumerate(_MARKED.split(summary))
        return cls(read, tuple(int(each) if at % 2 else printable(each) for at, each in pieces))

    def after(self, seconds: float) -> str:
        """Returns its words, as they are so many seconds after it was read."""
        # Our clock may have stepped back.
        passed = max(0, seconds)
        return "".join(
            [
                each
                if isinstance(each, str)
                else duration(each + passed if each >= 0 else min(0, each + passed))
                for each in self.parts
            ]
        )
