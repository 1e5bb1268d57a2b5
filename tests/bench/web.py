"""Times each page and endpoint, with a few findings and with 50,000.

The server runs in a process of its own. "Under load" adds what competes with it for the GIL: a
thread that computes without pause, as a cycle does at its worst, a new Report every second, and
a client that fetches the largest pages in a loop. Reports are made of plain values, not read from
a pool.
"""

import gc
import itertools
import multiprocessing
import statistics
import threading
import time
from urllib.parse import quote

import urllib3
from msgspec import structs

from tests.support import reports

# Findings, and the machines that they are spread over.
SIZES = (10, 2), (50_000, 700), (50_000, 10_000)
PATHS = {
    "/healthz": "/healthz",
    "/metrics": "/metrics",
    "/": "/",
    "/findings": "/findings",
    "/findings, a search": "/findings?q=restarted+ep2",
    "/finding": f"/finding?check=phantom_job&key={quote(reports.finding(2).key)}",
    "/machines": "/machines",
    "/sources": "/sources",
    "/checks/phantom_job": "/checks/phantom_job",
    "/api/findings": "/api/findings",
}
RUNS = 5
REQUESTS_UNDER_LOAD = 200


def serve(findings, machines, orders):
    spread = [reports.finding(n, f"ep{n % machines + 1}.example.org") for n in range(findings)]
    report = reports.report(spread, machines)
    gc.freeze()
    with reports.Site() as site:
        orders.send(site.url)
        while (order := orders.recv()) != "compute":
            if order == "new report":
                site.show(structs.replace(report))
            orders.send(1000 * time.process_time())
        while not orders.poll():
            site.show(structs.replace(report))
            until = time.monotonic() + 1
            while time.monotonic() < until:
                sum(len(finding.summary) for finding in report.findings)


def fetch(url):
    """Milliseconds until the last byte, and the number of bytes."""
    began = time.perf_counter()
    response = urllib3.request("GET", url, retries=False, timeout=300)
    assert response.status == 200, url
    return 1000 * (time.perf_counter() - began), len(response.data)


def at_rest(url, orders):
    def processor_time(order):
        orders.send(order)
        return orders.recv()

    titles = "new Report", "its CPU time", "same Report", "size"
    print(f"  {'median of ' + str(RUNS):24}" + "".join(f"{title:>14}" for title in titles))
    for name, path in PATHS.items():
        first, worked, again = [], [], []
        for _ in range(RUNS):
            before = processor_time("new report")
            first.append(fetch(url + path)[0])
            worked.append(processor_time("same report") - before)
            milliseconds, size = fetch(url + path)
            again.append(milliseconds)
        times = "".join(f"{statistics.median(each):11.1f} ms" for each in (first, worked, again))
        print(f"  {name:24}{times}{size / 1000:11,.0f} kB")


def under_load(url, orders):
    done = threading.Event()

    def browse():
        for path in itertools.cycle(["/", "/findings?q=job", "/api/findings"]):
            if done.is_set():
                return
            fetch(url + path)

    orders.send("compute")
    browser = threading.Thread(target=browse)
    browser.start()
    for path in "/healthz", "/metrics":
        times = []
        for _ in range(REQUESTS_UNDER_LOAD):
            times.append(fetch(url + path)[0])
            time.sleep(0.02)
        median, p99 = statistics.median(times), statistics.quantiles(times, n=100)[-1]
        print(f"  {path} under load: median {median:.0f} ms, 99% within {p99:.0f} ms")
    done.set()
    browser.join()
    orders.send("stop")


def main():
    for findings, machines in SIZES:
        orders, theirs = multiprocessing.Pipe()
        server = multiprocessing.Process(
            target=serve, args=(findings, machines, theirs), daemon=True
        )
        server.start()
        url = orders.recv()
        print(f"{findings:,} findings, {machines:,} machines")
        at_rest(url, orders)
        under_load(url, orders)
        server.join()


if __name__ == "__main__":
    main()
