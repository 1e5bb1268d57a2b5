import html
import re
from datetime import timedelta
from urllib.parse import quote, urljoin

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from reconciler.model.alerts import ReceiverStatus
from reconciler.model.finding import Loss
from reconciler.model.report import CheckRun, Machine, SourceStatus
from reconciler.model.source import Source, State
from tests.support.reports import Site, finding, half_lost, report

MARKUP = "<x-evil a='\"&lt;>#?/%41+"


def links(page):
    return [html.unescape(link) for link in re.findall(r'(?:href|src|action)="([^"]*)"', page)]


def headline(page):
    return html.unescape(re.search(r"<h1[^>]*>(.*?)(?: <small>|</h1>)", page)[1])


def listed_jobs(page):
    return [int(number) for number in re.findall(r">Job (\d+)\.0 is", page)]


def tiles(page):
    return re.findall(r'<[ai] class="(\w+)"[^>]* title="([^":]*)', page)


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (None, "Reading the pool"),
        (report(), "The pool's daemons agree"),
        (report([finding(ignored="known")]), "The pool's daemons agree"),
        (report([finding(severity="notice")]), "The pool's daemons agree"),
        (report([finding(1), finding(2), finding(3, severity="notice")]), "2 warnings"),
        (report([finding(1), finding(2, severity="critical")]), "1 critical finding and 1 warning"),
        (report(machines=0, sources=()), "Cannot tell"),
        (report(checks=(CheckRun("phantom_job", 0, "KeyError"),)), "Cannot tell"),
    ],
)
def test_the_verdict(site, shown, expected):
    site.show(shown)

    assert headline(site.text("/")) == expected


@pytest.mark.parametrize("why", [{"stalled": True}, {"max_age": 180}])
def test_an_old_report_does_not_call_the_pool_clean(site, why):
    site.show(report(), report_age=1800, **why)

    page = site.text("/")

    assert headline(page) == "Out of date"
    assert ">30 min</span> ago" in page
    assert "clean.svg" not in page


def test_notices_are_listed_counted_and_found_under_a_clean_verdict(site):
    site.show(
        report([finding(1, severity="notice"), finding(2, "ep2.example.org", severity="notice")])
    )

    page = site.text("/")

    assert listed_jobs(page) == [1, 2]
    assert 'findings?severity=notice">2 notices</a>' in page
    assert tiles(page)[0] == ("notice", "ep1.example.org")
    assert listed_jobs(site.text("/findings?severity=notice")) == [1, 2]
    assert listed_jobs(site.text("/findings?severity=warning")) == []


def test_the_reconcilers_own_troubles_show(site):
    late = ReceiverStatus(name="pager", pending=1, oldest_pending_seconds=600, error="HTTP 500")
    troubles = {"store_error": "disk full", "store_loss": "emptied", "reload_failed": True}
    site.show(report(), receivers=(late,), **troubles)

    page = site.text("/")

    for words in "disk full", "was emptied", "were refused", "waited 10 min for delivery: HTTP 500":
        assert words in page


def test_filters_and_search(site):
    findings = [
        finding(1, "ep1", severity="critical"),
        finding(2, "EP10", confidence="probable"),
        finding(3, "ep10", check="too_many_cpus", blame=Source("schedd", "ap2")),
        finding(4, "ep1", ignored="Straße"),
    ]
    site.show(report(findings))

    for query, expected in {
        "": {1, 2, 3, 4},
        "check=too_many_cpus": {3},
        "severity=warning": {2, 3},
        "severity=ignored": {4},
        "confidence=probable": {2},
        "machine=Ep10": {2, 3},
        "daemon=ap2": {3},
        "q=+PHANTOM++ep10+": {2},
        f"q={quote(findings[0].subject.name)}": {1},
        "q=strasse": {4},
        "q=ep1&severity=critical": {1},
        "q=.*": set(),
        "check=nothing": set(),
    }.items():
        assert set(listed_jobs(site.text(f"/findings?{query}"))) == expected, query


def test_the_worst_leads_by_severity_then_cores_then_jobs_held_up(site):
    site.show(
        report(
            [
                finding(1, "ep1", cores=0),
                finding(2, "ep2", cores=0, loss=Loss(jobs=900)),
                finding(3, "ep3", cores=1),
                finding(4, "ep3", cores=8),
                finding(5, "ep5", cores=0, severity="critical"),
                finding(6, "ep6", cores=4),
                finding(7, "ep6", cores=500, severity="critical", ignored="known"),
            ],
            machines=0,
        )
    )

    assert listed_jobs(site.text("/")) == [5, 4, 3, 6, 2, 1]
    assert listed_jobs(site.text("/findings")) == [5, 4, 3, 6, 7, 2, 1]
    assert [name for _, name in tiles(site.text("/"))] == ["ep5", "ep3", "ep6", "ep2", "ep1"]


def test_an_ignored_finding_does_not_make_its_machine_worse(site):
    site.show(report([finding(1, "ep1"), finding(2, "ep2"), finding(3, "ep2", ignored="known")], 0))

    assert listed_jobs(site.text("/")) == [1, 2]
    assert [name for _, name in tiles(site.text("/"))] == ["ep1", "ep2"]


def test_a_search_puts_what_it_names_before_worse_findings_that_only_resemble_it(site):
    group = {"owner": "alice", "members": ["3.0-2", "3.10-19", "8.4"]}
    collector = Source("collector", "127.0.0.1:9618")
    orphan = {"job": "ap1.example.org#55.1#1798908916"}
    findings = [
        finding(101, "ep10.example.org", severity="critical", evidence={"owner": "malice"}),
        finding(100, "ep10.example.org", severity="critical", blame=collector),
        finding(1, "ep1.example.org", evidence={"owner": "Bob@example.org"}),
        finding(200, "ep1.example.org", summary="Job 200.0 is lost since 3.3 h, as is job 66.0."),
        finding(7, "ep1-gpu.example.org", cores=64),
        finding(3, "", check="unmatchable_job", evidence=group),
        finding(9, "ep9.example.org", subject="slot1@ep9.example.org", evidence=orphan),
    ]
    site.show(report(findings))

    for typed, expected in {
        "7.0": [7],
        "1.0": [1],
        "Job 1.0?": [1],
        "(1.0),": [1],
        "3.2": [3],
        "3.15": [3],
        "8.4": [3],
        "ap1.example.org#3.11#1798908916": [3],
        "3.3": [],
        "3.20": [],
        "ap1.example.org#3.11": [3],
        "66.0": [200],
        "55.1": [9],
        "cluster 55": [9],
        "alice": [3, 101],
        "alice@example.org": [3],
        "owner bob": [1],
        "alice 3.1": [3],
        "ep1": [1, 200, 101, 100, 7],
        "EP1.example.org.": [1, 200],
        "ep1 restarted": [1, 101, 100, 7],
        "slot2@ep1": [1, 101],
        "127.0.0.1": [100],
        "?": [],
    }.items():
        assert listed_jobs(site.text(f"/findings?q={quote(typed)}")) == expected, typed


def test_a_machine_filter_takes_a_short_name_a_full_name_or_a_slot(site):
    names = ["ep1.example.org", "ep1.other.org", "ep10.example.org"]
    site.show(report([finding(number, name) for number, name in enumerate(names)]))

    for name, expected in {
        "ep1": [0, 1],
        "EP1.other.org": [1],
        "slot3@ep10": [2],
        "ep": [],
    }.items():
        assert listed_jobs(site.text(f"/findings?machine={name}")) == expected, name


def test_paging_reaches_every_finding_once_and_keeps_the_filter(site):
    one_cause = [finding(n, "ep0") for n in range(250)]
    many_causes = [finding(n, f"ep{n}", severity="critical") for n in range(1000, 1045)]
    site.show(report(one_cause + many_causes))

    for path, expected in ("machine=ep0", range(250)), ("severity=critical", range(1000, 1045)):
        seen, following = [], [f"findings?{path}"]
        while following:
            page = site.text("/" + html.unescape(following[0]))
            seen += listed_jobs(page)
            following = re.findall(r'rel="next" href="([^"]*)"', page)
        assert seen == list(expected)
        assert "Page 3 of 3" in page

    for asked, first in {"0": 0, "-1": 0, "x": 0, "²": 0, "9" * 3000: 200}.items():
        assert listed_jobs(site.text(f"/findings?machine=ep0&page={quote(asked)}"))[0] == first
    assert site.get("/findings?q=" + "a" * 5000).status == 414


def test_a_tile_has_the_colour_of_its_worst_finding_even_when_nobody_lists_the_machine(site):
    findings = [
        finding(1, "ep2"),
        finding(2, "EP2", severity="critical"),
        finding(3, "ep10", severity="critical", ignored="known"),
        finding(4, "ep9"),
    ]
    names = {"ep1": True, "ep2": True, "ep3": False, "ep10": True}
    machines = tuple(Machine(name, 1, None, None, verified) for name, verified in names.items())
    site.show(structs.replace(report(findings), machines=machines))

    assert tiles(site.text("/")) == [
        ("critical", "ep2"),
        ("warning", "ep9"),
        ("ignored", "ep10"),
        ("verified", "ep1"),
        ("unverified", "ep3"),
    ]
    assert re.findall(r">(\w+)</a></td>", site.text("/machines")) == [
        "ep2",
        "ep9",
        "ep10",
        "ep1",
        "ep3",
    ]
    assert re.findall(r">(\w+)</a></td>", site.text("/machines?q=EP1")) == ["ep1", "ep10"]


def test_with_50000_findings_pages_stay_small(site):
    site.show(half_lost(10_000))

    assert headline(site.text("/")) == "50,000 warnings"
    for path in "/", "/findings", "/findings?q=job&page=200", "/machines?page=50", "/sources":
        assert len(site.text(path)) < 100_000


def test_text_from_ads_stays_text_and_every_link_is_relative_and_leads_somewhere(site):
    evidence = {"views": {MARKUP: {MARKUP: MARKUP}}, MARKUP: [{MARKUP: [MARKUP]}]}
    texts = dict.fromkeys(["subject", "schedd", "remedy"], MARKUP)
    findings = [
        finding(n, MARKUP, key=f"{MARKUP}{n}", summary="a\u202eb\x1b", evidence=evidence, **texts)
        for n in range(4)
    ]
    findings.append(finding(5, MARKUP, ignored=MARKUP))
    shown = report(
        findings,
        sources=(SourceStatus("schedd", MARKUP, State.FAILED, MARKUP),),
        checks=(CheckRun("phantom_job", 0, error=MARKUP), CheckRun("clock_skew", 0, None, MARKUP)),
    )
    receivers = (ReceiverStatus(name=MARKUP, oldest_pending_seconds=900, error=MARKUP),)
    site.settings = site.settings.model_copy(update={"pool": MARKUP})
    site.show(shown, store_error=MARKUP, receivers=receivers)

    pending, visited = ["/", f"/findings?q={quote(MARKUP)}"], set()
    while pending:
        if (path := pending.pop()) in visited:
            continue
        visited.add(path)
        page = site.text(path)
        if page.startswith("<!doctype") and not path.startswith(("/manual", "/checks")):
            assert not re.search("<x-evil|a='|\u202e|\x1b", page), path
            assert not [link for link in links(page) if re.match(r"/|\w+:", link)], path
            pending += [urljoin(path, link).partition("#")[0] for link in links(page)]

    assert len([path for path in visited if path.startswith("/finding?")]) == 5


def test_a_finding_shows_its_id_its_owner_and_when_its_fault_began(site):
    began = finding().since - timedelta(hours=3)
    shown = finding(key="k", began=began, evidence={"owner": "alice"})
    site.show(report([shown]))

    page = site.text("/finding?check=phantom_job&key=k")

    facts = re.findall(r"<dt>(.*?)</dt>\s*<dd>(?:<a [^>]*>)?([^<]*)", page)
    assert [fact for fact in facts if fact[0] in ("id", "owner", "began", "open since")] == [
        ("id", shown.id),
        ("owner", "alice"),
        ("began", "2027-01-02 13:49:00 UTC (3.2 h)"),
        ("open since", "2027-01-02 16:49:00 UTC (11 min)"),
    ]


def test_a_finding_that_has_closed_says_so(site):
    site.show(report())

    response = site.get(f"/finding?check=phantom_job&key={quote(MARKUP)}")

    assert (response.status, headline(response.data.decode())) == (404, "This finding is not open")
    assert b"<x-evil" not in response.data


def test_any_evidence_is_shown_without_code_for_its_check():
    leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
    names = st.sampled_from(["items", "keys", "get", "a_b", ""])
    values = st.recursive(leaves, lambda v: st.lists(v) | st.dictionaries(names, v), max_leaves=8)

    @settings(max_examples=25)
    @given(st.dictionaries(names, values))
    def is_shown(evidence):
        evidence["clauses"] = [{"clause": "Memory > 9", "slots": 0}] * 60
        site.show(report([finding(check="new_check", key="k", evidence=evidence)]))
        page = site.text("/finding?check=new_check&key=k")
        assert page.count("Memory &gt; 9") == 50
        assert "And 10 more" in page

    with Site() as site:
        is_shown()
