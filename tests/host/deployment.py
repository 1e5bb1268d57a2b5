"""The commands of docs/deployment.md, so that the page is tested as it is written."""

import re

from tests.support.paths import ROOT


def commands(heading, checkout=ROOT):
    """Returns the shell blocks between a heading of the page and the next one."""
    page = (checkout / "docs" / "deployment.md").read_text()
    [section] = re.findall(rf"^##+ {heading}\n(.*?)(?=^##|\Z)", page, re.DOTALL | re.MULTILINE)
    return re.findall(r"^```sh\n(.*?)^```", section, re.DOTALL | re.MULTILINE)
