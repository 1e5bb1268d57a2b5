"""The manual against the product. tests/live/test_manual_commands.py runs its commands."""

import re

import pytest

from reconciler.checks import CHECKS
from reconciler.cli import options
from reconciler.config.wording import all_tables
from tests.support.manual import PAGES, ROOT, blocks, prose
from tests.support.product import cli

INDEX = ROOT / "docs" / "README.md"
HEADINGS = ["What it means", "Likely causes", "Verify by hand", "Remedy", "Settings"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_settings_example_is_accepted(tmp_path):
    examples = [block for page in PAGES for block in blocks(page, "toml")]
    examples += [path.read_text() for path in (ROOT / "deploy").rglob("*.toml")]
    assert len(examples) > len(CHECKS)

    for example in examples:
        (tmp_path / "example.toml").write_text(example)
        options.settings(tmp_path / "example.toml")


def test_every_setting_is_described():
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`.*?`", "".join(map(prose, PAGES))))))

    assert {name for _, table in all_tables() for name in table.model_fields} - words == set()


def test_every_link_and_path_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
        paths = re.findall(r"`((?:tests|deploy|docs|reconciler)/[a-z0-9_./-]*)`", prose(page))
        broken += [(page.name, path) for path in paths if not (ROOT / path).exists()]

    assert broken == []


@pytest.mark.parametrize("check", [check.name for check in CHECKS])
def test_a_check_has_its_page_and_its_test(check):
    page = ROOT / "docs" / "checks" / f"{check}.md"

    assert re.findall(r"^## (.*)", prose(page), re.MULTILINE) == HEADINGS
    assert (ROOT / "tests" / "live" / "checks" / f"test_{check}.py").exists()


def test_the_index_leads_to_every_page():
    linked = {INDEX.parent / path for path in re.findall(r"\]\(([^)#]+)", prose(INDEX))}
    unlinked = {page for page in PAGES if linked.isdisjoint({page, page.parent})}

    assert unlinked == {ROOT / "README.md", INDEX}


def test_the_readme_shows_real_output():
    (shown,) = blocks(ROOT / "README.md", "text")
    printed = cli("demo").stdout

    assert [part for part in shown.split("...") if part.strip() not in printed] == []
