"""Settings of the web server."""

import re
import socket
from typing import Annotated

from pydantic import AfterValidator

from reconciler.config.section import ONE_OR_SEVERAL, Section

_HOST = r"\[[0-9a-fA-F:.]+\]|[\w.-]+"


def host_in(authority: str) -> str | None:
    """Returns the host of HOST or HOST:PORT, spelt so that equal hosts compare equal."""
    found = re.fullmatch(rf"({_HOST})(?::\d{{1,5}})?", authority.strip())
    return found[1].strip("[]").removesuffix(".").lower() if found else None


def own_url(host: str, port: int) -> str:
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _host_name(text: str) -> str:
    if host := host_in(text):
        return host
    raise ValueError("write a host name alone, such as ops.example.org")


def _base_url(text: str) -> str:
    if found := re.fullmatch(
        rf"(?i:https?)://(?:{_HOST})(?::\d{{1,5}})?(/[\w.~%/-]*)?", text.strip()
    ):
        return found[0].rstrip("/")
    raise ValueError(
        "write the address of the status page, with no password or query, "
        "such as https://ops.example.org/reconciler"
    )


BaseUrl = Annotated[str, AfterValidator(_base_url)]
HostName = Annotated[str, AfterValidator(_host_name)]


class Web(Section):
    # Serve the status page and the API, which hold job and user names, beyond loopback.
    expose_details: bool = False
    # Names that a reverse proxy may send as Host to a server on loopback.
    allowed_hosts: Annotated[tuple[HostName, ...], ONE_OR_SEVERAL] = ()
