import collections
from pathlib import Path

import pytest

from reconciler.store.tables import FORMAT
from tests.support import processes
from tests.support.databases import column, query, recovered_copy
from tests.support.killing import Life
from tests.support.waiting import wait_for


@pytest.mark.parametrize("seed", [0])
def test_ten_kills_lose_and_double_nothing(make_pool, tmp_path, seed):
    with Life(make_pool(startds=0, negotiator=False), tmp_path, seed) as life:
        for kill in 2 * [life.kill_while_creating] + 5 * [life.kill_while_running]:
            assert_whole(kill(), life.served)
        life.install_next_release()
        for kill in 2 * [life.kill_while_upgrading] + [life.kill_while_running]:
            assert_whole(kill(), life.served)
        service = life.run_until_all_resolve()

        history = query(life.database, "SELECT subject, since, daemon FROM findings")
        assert life.served
        assert life.served <= {(subject, since) for subject, since, _ in history}
        assert len(history) == len({subject for subject, _, _ in history}), "opened twice"
        for _, _, daemon in history:
            life.receiver.wait_for_alerts("resolved", daemon=daemon)
            assert life.receiver.alerts("firing", daemon=daemon)
        # A message may be sent again under its id, but nothing is announced afresh.
        ids = collections.defaultdict(set)
        for request in list(life.receiver.requests):
            for alert in request.json["alerts"]:
                ids[alert["labels"]["daemon"], alert["status"]].add(request.headers["webhook-id"])
        assert {len(each) for each in ids.values()} == {1}
        assert {daemon for daemon, _ in ids} == {daemon for _, _, daemon in history}

        assert service.stop() == 0
        assert column(life.database, "SELECT count(*) FROM added") == [400_000]
        backup = recovered_copy(Path(f"{life.database}.format-{FORMAT}"), tmp_path / "backup")
        assert column(backup, "PRAGMA integrity_check") == ["ok"]
        assert column(backup, "SELECT version_num FROM alembic_version") == [FORMAT]
        assert column(backup, "SELECT id FROM findings")
        wait_for(lambda: not any(map(processes.is_alive, life.children)), "the workers to end")


def assert_whole(database, served):
    """The file is sound, and has every finding that the API has shown."""
    assert column(database, "PRAGMA integrity_check") == ["ok"]
    if served:
        assert served <= set(query(database, "SELECT subject, since FROM findings"))
