from functools import partial

import pytest

from tests.support import installing, product
from tests.support.product import subjects


@pytest.mark.parametrize(("kind", "download"), [("wheel", False), ("git", False)])
def test_it_works_when_installed(make_pool, tmp_path, kind, download):
    command = installing.install(installing.source(kind, tmp_path), tmp_path, download)
    [packages] = command.parents[1].glob("lib/*/site-packages")
    assert not (packages / "migrations").exists()

    pool = make_pool(startds=1)
    lost = pool.run_job(on="ep1")
    pool.crash_and_restart("ep1")
    cli = partial(product.cli, env=pool.env, cwd=pool.work_directory, command=command)

    demo = cli("demo", "--json")
    assert (demo.exit_code, len(subjects(demo, "phantom_job"))) == (0, 2), demo
    check = cli("check", "--json", "--settle", "0")
    assert (check.exit_code, subjects(check, "phantom_job")) == (1, {lost}), check
    service = pool.run_daemon(settle=0, command=command)
    service.wait_for(lambda: subjects(service, "phantom_job") == {lost})
    for path in "/", "/static/style.css", "/checks/phantom_job", "/manual/", "/manual/testing":
        assert service.get(path).status == 200, path
    assert service.stop() == 0
    history = cli("history", "--json", "--database", service.database)
    assert subjects(history, "phantom_job") == {lost}
