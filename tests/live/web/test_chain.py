"""From a fault in a real pool to a page, through Prometheus and Alertmanager, and back to calm."""

import contextlib
import json
import math
import re

import urllib3

from tests.support.alertmanager import Alertmanager, example_routing
from tests.support.paths import ROOT
from tests.support.product import findings_of
from tests.support.prometheus import Prometheus, promtool
from tests.support.receiver import Receiver
from tests.support.waiting import wait_for

DASHBOARD = ROOT / "deploy/grafana/htcondor-reconciler.json"

NO_GRACE = "[checks.phantom_job]\ngrace = 0"


def test_a_dead_job_pages_and_its_remedy_resolves_the_page(pool, tmp_path):
    job = pool.run_job(on="ep1")
    with contextlib.ExitStack() as stack:
        pager, chat, webhook = (stack.enter_context(Receiver()) for _ in range(3))
        routing = example_routing(tmp_path / "urls", pager, chat)
        alertmanager = stack.enter_context(Alertmanager(tmp_path / "alertmanager", routing))
        # The webhook is there for the dashboard's panels on delivery.
        service = pool.run_daemon(NO_GRACE, args=["--webhook", webhook.url])
        target = f"127.0.0.1:{service.port}"
        prometheus = stack.enter_context(
            Prometheus(tmp_path / "prometheus", target, alertmanager.address)
        )
        wait_for(lambda: prometheus.values("htcondor_reconciler_verdict") == [0])
        assert not pager.alerts(check="phantom_job")

        pool.kill_unnoticed(job)

        page = pager.wait_for_alerts("firing", alertname="HTCondorCriticalFindings")[0]
        assert page["labels"] == {
            "alertname": "HTCondorCriticalFindings",
            "check": "phantom_job",
            "pool": "htcondor",
            "severity": "critical",
        }
        assert page["annotations"]["summary"] == "phantom_job: 1 critical"
        assert page["annotations"]["runbook_url"] == f"{service.url}/checks/phantom_job"
        cost = pager.wait_for_alerts("firing", alertname="HTCondorCoresLost")[0]
        assert cost["annotations"]["summary"] == "Findings cost 12.5% of the pool's cores"
        for alert in page, cost:
            assert_the_runbook_opens(alert["annotations"]["runbook_url"])
        assert promtool("check", "metrics", stdin=service.get("/metrics").data) == (0, "")
        assert_every_panel_has_data(prometheus)

        (finding,) = findings_of(service, "phantom_job")
        assert pool.paste_repair(finding["remedy"], NO_GRACE).outcomes == {job: "cured"}

        phantoms = 'sum(htcondor_reconciler_findings{check="phantom_job"})'
        wait_for(lambda: prometheus.values(phantoms) == [0])
        for name in "HTCondorCriticalFindings", "HTCondorCoresLost":
            wait_for(lambda name=name: pager.alerts(alertname=name)[-1]["status"] == "resolved")

        service.stop()

        down = pager.wait_for_alerts("firing", alertname="ReconcilerDown")[0]
        assert down["labels"]["pool"] == "htcondor"
        rules = [rule for group in prometheus.api("rules")["groups"] for rule in group["rules"]]
        assert {rule["health"] for rule in rules} == {"ok"}


def assert_the_runbook_opens(url):
    address, _, anchor = url.partition("#")
    response = urllib3.request("GET", address)
    assert response.status == 200
    assert f'id="{anchor or "remedy"}"' in response.data.decode()


def assert_every_panel_has_data(prometheus):
    """Fills in the variables as Grafana does, each from the first value that its query finds."""
    dashboard = json.loads(DASHBOARD.read_text())
    variables = {"__rate_interval": "1m"}

    def filled(text):
        return re.sub(r"\$(\w+)", lambda name: variables[name[1]], text)

    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            values = prometheus.api(f"label/{label}/values", **{"match[]": filled(series)})
            (variables[variable["name"]],) = values

    queries = [
        (panel["title"], filled(target["expr"]))
        for panel in dashboard["panels"]
        if panel["type"] != "row"
        for target in panel["targets"]
    ]
    assert len(queries) > 20
    for title, query in queries:
        values = wait_for(lambda query=query: prometheus.values(query), f"{title}: {query}")
        assert all(map(math.isfinite, values)), title
