import tomllib

from tests.support.paths import ROOT


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(ROOT) for path in (ROOT / "reconciler").rglob("*.py")}

    assert {".".join(folder.parts) for folder in folders} - set(listed) == set()
