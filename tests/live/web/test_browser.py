"""The status page of a real pool, in headless Chromium."""

import contextlib
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3
from playwright.sync_api import expect

from tests.support.browser import FINDINGS, search
from tests.support.ports import free_port
from tests.support.product import findings_of
from tests.support.waiting import wait_for

STARTD = "<img/src=x/onerror=alert(1)>"
MACHINE = "<script>alert(2)</script>'><h1>&amp;"


@contextlib.contextmanager
def reverse_proxy(upstream, prefix):
    """Strips the prefix and rewrites nothing else. Gives the address of the status page."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(f"{prefix}/"):
                return self.send_error(404)
            answer = urllib3.request("GET", upstream + self.path.removeprefix(prefix))
            self.send_response_only(answer.status)
            for name, value in answer.headers.items():
                self.send_header(name, value)
            self.end_headers()
            return self.wfile.write(answer.data)

    with ThreadingHTTPServer(("127.0.0.1", free_port()), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{prefix}/"
        finally:
            server.shutdown()


def test_a_walk_from_the_overview_to_a_finding_shows_html_in_names_as_text(make_pool, page):
    pool = make_pool(startds=1)
    pool.add_startd("ep2", slots=1, STARTD_NAME=STARTD)
    job = pool.run_job(on="ep2")
    pool.crash_and_restart("ep2", START=False)
    pool.advertise(
        "UPDATE_STARTD_AD",
        f'MyType = "Machine"\nName = "slot1@{MACHINE}"\nMachine = "{MACHINE}"\nCpus = 1\n'
        f'State = "Unclaimed"\nActivity = "Idle"\nMyAddress = "<127.0.0.1:{free_port()}>"\n',
    )
    service = pool.run_daemon("[checks.ghost_ad]\ngrace = 0")
    (phantom,) = service.wait_for(lambda: findings_of(service, "phantom_job"))
    service.wait_for(lambda: findings_of(service, "ghost_ad"))
    trouble, requests = [], []
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("request", lambda request: requests.append(request.url))

    def assert_nothing_was_injected():
        expect(page.locator("h1")).to_have_count(1)
        expect(page.locator("main script, [onerror]")).to_have_count(0)

    with reverse_proxy(service.url, "/ops/reconciler") as front:
        page.goto(front)
        expect(page.locator("h1")).to_contain_text("warning")
        assert_nothing_was_injected()

        page.locator(".tiles a", has_text=MACHINE).click()
        page.locator(".cause li a", has_text=MACHINE).first.click()
        expect(page.locator(".facts")).to_contain_text(f"slot1@{MACHINE}")
        assert_nothing_was_injected()

        page.get_by_role("link", name="Overview").click()
        page.get_by_role("searchbox").fill(f"{STARTD} phantom")
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("1 finding")
        page.locator(".cause li a", has_text=STARTD).click()
        expect(page.locator(".views thead th")).to_have_text(["schedd", "collector", "startd"])
        slot = f"slot1@{STARTD}@ep2.pool.test"
        expect(page.locator(".views td", has_text=slot)).to_have_count(3)
        expect(page.locator(".facts")).to_contain_text(job)
        assert_nothing_was_injected()

        page.get_by_role("button", name="Copy", exact=True).click()
        copied = wait_for(lambda: page.evaluate("() => navigator.clipboard.readText()"))
        assert copied == phantom["remedy"]
        finding_url = page.url

        page.get_by_role("link", name="how to verify by hand").click()
        expect(page.locator("h1")).to_have_text("phantom_job")
        page.get_by_role("link", name="Machines", exact=True).click()
        expect(page.locator("table")).to_contain_text(MACHINE)
        assert_nothing_was_injected()

        assert trouble == []
        assert [url for url in requests if not url.startswith(front)] == []

        assert pool.paste_repair(copied).outcomes == {job: "cured"}
        service.wait_for(lambda: not findings_of(service, "phantom_job"))
        page.goto(finding_url)
        expect(page.locator("h1")).to_have_text("This finding is not open")


def test_a_search_finds_any_job_of_a_group_and_any_finding_of_an_owner(make_pool, page):
    pool = make_pool(startds=1, slots=1)
    pool.submit(3, requirements="TARGET.HasTape")
    pool.run_job(on="ep1")
    (owner,) = {job["Owner"] for job in pool.jobs().values()}
    pool.crash_and_restart("ep1", START=False)
    service = pool.run_daemon("[checks.unmatchable_job]\ngrace = 0")
    service.wait_for(lambda: findings_of(service, "phantom_job"))
    service.wait_for(lambda: findings_of(service, "unmatchable_job"))
    blocked, lost = re.compile(r"Job 1\.0 of"), re.compile(r"Job 2\.0 is")
    page.goto(service.url)

    for typed, expected in {
        "1.2": [blocked],
        "1.3": [],
        "2.0": [lost],
        "ep1 phantom": [lost],
        f"{owner} job 2.0": [lost],
        f"{owner}@pool.test 1.1": [blocked],
    }.items():
        search(page, typed)
        expect(page.locator(FINDINGS), typed).to_have_text(expected)

    page.locator(FINDINGS).click()
    expect(page.locator(".facts")).to_contain_text("1.0-2")
    expect(page.locator("main")).not_to_contain_text("`")
