"""Defines what all tables of the settings file share."""

import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo


def _beside_the_settings(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError("a file's name cannot hold a null character")
    settings_file: Path | None = info.context
    directory = settings_file.parent if settings_file else Path()
    return (directory / os.path.expanduser(path)).absolute()  # noqa: PTH111 (never raises)


File = Annotated[Path, AfterValidator(_beside_the_settings)]
_YEAR = 365 * 86_400
# Strict, or `interval = true` would be one second.
Number = Annotated[float, Field(strict=True)]
Seconds = Annotated[Number, Field(ge=0, le=_YEAR)]
PositiveSeconds = Annotated[Number, Field(gt=0, le=_YEAR)]


# For a list of names that may be written as one name.
ONE_OR_SEVERAL = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


def like(pattern: str, advice: str) -> AfterValidator:
    def validate(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return AfterValidator(validate)


class Section(BaseModel):
    # A misspelt setting is an error, and no error repeats a value, since it may be a secret.
    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True
    )
