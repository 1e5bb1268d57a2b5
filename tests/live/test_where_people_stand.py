"""Commands on the service's host, and in a folder that is closed to whoever runs them."""

import pytest

from tests.support.jobs import job_id
from tests.support.pool import Pool
from tests.support.product import subjects
from tests.support.unprivileged import unprivileged_cli

FOLDERS = {"closed": "chmod 0 .", "in a closed one": "chmod 0 ..", "deleted": "rmdir ../inner"}
SETTINGS = 'settle = 0\nrules = [{ name = "site_rule", ad = "job", when = "true" }]'


@pytest.fixture(scope="module")
def pool():
    with Pool(startds=1, slots=1) as pool:
        pool.running = pool.run_job(on="ep1")
        yield pool


@pytest.fixture
def folder(tmp_path):
    (inner := tmp_path / "outer/inner").mkdir(parents=True)
    yield inner
    inner.parent.chmod(0o755)
    if inner.exists():
        inner.chmod(0o755)


@pytest.fixture
def services_settings(tmp_path):
    (path := tmp_path / "etc/htcondor-reconciler/reconciler.toml").parent.mkdir(parents=True)
    path.write_text(SETTINGS)
    return path


@pytest.fixture
def on_services_host(pool, tmp_path, services_settings):
    env = pool.env | {"HTCONDOR_RECONCILER_ROOT": str(tmp_path)}
    return lambda *args: unprivileged_cli(*args, env=env)


@pytest.mark.parametrize("kind", FOLDERS)
def test_check_works_in_a_folder_that_cannot_be_entered(pool, folder, kind):
    result = unprivileged_cli("check", "--json", first=FOLDERS[kind], env=pool.env, cwd=folder)

    assert (result.exit_code, result.stderr) == (0, ""), result
    assert result.seen["running_jobs"] == 1


def test_a_database_in_a_deleted_folder_is_refused_with_that_cause(folder):
    result = unprivileged_cli("history", "--database", "db", first=FOLDERS["deleted"], cwd=folder)

    assert result.exit_code == 3
    assert "working directory has been deleted" in result.stderr


def test_a_capture_is_written_from_a_closed_folder_but_never_in_it(pool, folder, tmp_path):
    def capture(directory):
        folder.chmod(0o755)
        args = "capture", directory, "--settle", 0
        return unprivileged_cli(*args, first=FOLDERS["closed"], env=pool.env, cwd=folder)

    assert capture(tmp_path / "incident").exit_code == 0
    assert "Cannot write to incident: Permission denied" in capture("incident").stderr


def test_commands_use_the_services_settings(pool, on_services_host, services_settings, tmp_path):
    check = on_services_host("check", "--json")
    explain = on_services_host("explain", job_id(pool.running))
    capture = on_services_host("capture", tmp_path / "incident")

    assert subjects(check, "site_rule") == {pool.running}
    for result in (check, explain, capture):
        assert f"Using the service's settings, {services_settings}" in result.stderr
    assert f"--config {services_settings}" in capture.stdout


def test_they_are_not_used_for_a_pool_that_is_named(pool, on_services_host):
    result = on_services_host("check", "--json", "--pool", pool.address())

    assert (result.exit_code, result.findings) == (0, [])
    assert "Not using the service's settings with --pool" in result.stderr


def test_an_account_that_may_not_read_them_is_told_so(on_services_host, services_settings):
    services_settings.chmod(0)

    result = on_services_host("check", "--json")

    assert (result.exit_code, result.findings) == (0, [])
    assert f"may not read the service's settings, {services_settings}" in result.stderr
