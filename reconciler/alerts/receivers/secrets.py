"""Reads a secret from the settings or from its file."""

from pathlib import Path

from pydantic import SecretStr

from reconciler.config.alerts import Receiver

MAX_BYTES = 1 << 16


class BadSetting(Exception):
    """A receiver's wrong setting. It quotes no value or file name, which may be secret."""

    def __init__(self, setting: str, problem: str) -> None:
        super().__init__(problem)
        self.setting = setting


def secret(config: Receiver, setting: str) -> str:
    given: SecretStr | None = getattr(config, setting)
    path: Path | None = getattr(config, f"{setting}_file")
    if path:
        text = _read(path, setting).strip()
    elif given is not None:
        text = given.get_secret_value().strip()
    else:
        return ""
    if not text:
        raise BadSetting(setting, "it is empty")
    if not text.isprintable():
        raise BadSetting(setting, "it must be one line, with no control characters")
    return text


def _read(path: Path, setting: str) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise BadSetting(setting, "the file is larger than 64 KiB, the limit for a secret")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise BadSetting(setting, f"cannot read the file: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadSetting(setting, "the file is not UTF-8 text; save it as UTF-8") from None
