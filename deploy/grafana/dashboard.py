"""Makes the Grafana dashboard. After a change, run `python deploy/grafana/dashboard.py`."""

import re
from pathlib import Path
from string import ascii_uppercase

from grafana_foundation_sdk.builders import (
    bargauge,
    common,
    dashboard,
    prometheus,
    stat,
    statetimeline,
    timeseries,
)
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model

JSON_FILE = Path(__file__).with_name("htcondor-reconciler.json")
DATA_SOURCE = style.DataSourceRef(type_val="prometheus", uid="${datasource}")
VERDICTS = {
    "0": ("Consistent", "green"),
    "1": ("Warning", "orange"),
    "2": ("Critical", "red"),
    "3": ("Cannot tell", "purple"),
}


def promql(text):
    """Spells out `@name{labels}` as that metric of the chosen reconciler."""

    def metric(found):
        labels = ",".join(filter(None, ['instance="$instance"', found[2]]))
        return f"htcondor_reconciler_{found[1]}{{{labels}}}"

    return re.sub(r"@(\w+)(?:\{(.*?)\})?", metric, text)


def panel(builder, title, description, unit, queries, width, height=8, instant=False):
    """`queries` maps each legend to its expression."""
    builder.title(title).description(description).unit(unit).datasource(DATA_SOURCE)
    for letter, (legend, text) in zip(ascii_uppercase, queries.items(), strict=False):
        query = prometheus.Dataquery().ref_id(letter).expr(promql(text)).legend_format(legend)
        builder.with_target(query.instant() if instant else query.range())
    return builder.span(width).height(height)


def colours(base, **from_value):
    steps = [model.Threshold(value, colour) for colour, value in from_value.items()]
    thresholds = dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE)
    return thresholds.steps([model.Threshold(None, base), *steps])


def words(meanings):
    results = {value: model.ValueMappingResult(*each) for value, each in meanings.items()}
    return [model.ValueMap(results)]


def last_value():
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def figure(title, description, unit, query, thresholds, width=3):
    built = panel(stat.Panel(), title, description, unit, {title: query}, width, 4, instant=True)
    built.reduce_options(last_value()).graph_mode(style.BigValueGraphMode.NONE)
    return built.thresholds(thresholds).no_value("No data")


def graph(title, description, unit, queries, width=8):
    legend = common.VizLegendOptions().show_legend(True).placement(style.LegendPlacement.BOTTOM)
    built = panel(timeseries.Panel(), title, description, unit, queries, width)
    built.tooltip(common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI))
    return built.legend(legend.display_mode(style.LegendDisplayMode.LIST)).min(0).fill_opacity(10)


def stacked(built):
    stacking = common.StackingConfig().mode(style.StackingMode.NORMAL)
    built.line_interpolation(style.LineInterpolation.STEP_AFTER)
    return built.stacking(stacking).fill_opacity(40).decimals(0).no_value("None")


def ranking(title, description, label, metric):
    queries = {f"{{{{{label}}}}}": f"sort_desc({metric} > 0)"}
    built = panel(bargauge.Panel(), title, description, "short", queries, 6, instant=True)
    built.reduce_options(last_value()).orientation(style.VizOrientation.HORIZONTAL)
    # Without it, Grafana leaves out the name when there is only one bar.
    built.display_name(f"${{__field.labels.{label}}}").display_mode(style.BarGaugeDisplayMode.BASIC)
    return built.thresholds(colours("orange")).min(0).no_value("None")


def timeline(title, description, queries, meanings):
    built = panel(statetimeline.Panel(), title, description, "none", queries, 12)
    built.legend(common.VizLegendOptions().show_legend(False))
    built.color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC))
    return built.mappings(words(meanings)).show_value(style.VisibilityMode.NEVER)


def is_the_pool_consistent():
    yield (
        figure(
            "Verdict",
            "The worst finding, bar notices. Cannot tell: the pool went unread, or cycles stopped.",
            "none",
            "@verdict",
            colours("text"),
            width=4,
        )
        .mappings(words(VERDICTS))
        .color_mode(style.BigValueColorMode.BACKGROUND)
    )
    yield figure(
        "Verdict age",
        "Time since the last cycle finished. Past three intervals the verdict is Cannot tell.",
        "s",
        "@verdict_age_seconds",
        colours("text"),
    )
    yield figure(
        "Not judged",
        "Unread sources, failed checks and checks that left something out. The page names them.",
        "short",
        "sum(@blind_spots) + sum(@check_incomplete)",
        colours("text", purple=1),
    )
    yield figure(
        "Critical",
        "Findings that lose work and will not heal by themselves.",
        "short",
        'sum(@findings_by_severity{severity="critical"})',
        colours("green", red=1),
        width=2,
    )
    yield figure(
        "Warnings",
        "Findings that can wait for the morning.",
        "short",
        'sum(@findings_by_severity{severity="warning"})',
        colours("green", orange=1),
        width=2,
    )
    yield figure(
        "Notices",
        "Findings that only a job's owner can mend. They do not change the verdict.",
        "short",
        'sum(@findings_by_severity{severity="notice"})',
        colours("text", blue=1),
        width=2,
    )
    yield figure(
        "Ignored",
        "Findings that an ignore rule covers. No other panel counts them.",
        "short",
        "sum(@ignored_findings)",
        colours("text"),
        width=2,
    )
    yield figure(
        "Slots verified",
        "Slots whose own startd answered in the last cycle. In a large pool, startds take turns.",
        "percentunit",
        "@verified_slots_ratio",
        colours("text"),
    )
    yield figure(
        "Last success",
        "Time since the last cycle in which a collector answered.",
        "s",
        "time() - (@last_success_timestamp_seconds > 0)",
        colours("green", orange=300, red=900),
    )


def what_is_wrong_and_where():
    yield stacked(
        graph(
            "Findings by check",
            "Open findings. A probable one lacks the word of the daemon that owns the fact.",
            "short",
            {"{{check}}, {{confidence}}": "@findings > 0"},
            width=12,
        )
    )
    yield ranking(
        "Findings by machine",
        "The 20 machines with the most. (other) sums the rest; (none) is about no machine.",
        "machine",
        "@findings_by_machine",
    )
    yield ranking(
        "Findings by schedd",
        "The 20 schedds with the most. (other) sums the rest; (none) is about no schedd.",
        "schedd",
        "@findings_by_schedd",
    )
    yield graph(
        "Ad age",
        "The age of each machine's newest ad. By default a startd sends one every 5 minutes.",
        "s",
        {"{{stat}}": "@ad_age_seconds"},
        width=12,
    )
    yield graph(
        "Clock skew",
        "How far the machines' clocks are from the collector's, either way.",
        "s",
        {"{{stat}}": "@clock_skew_seconds"},
        width=12,
    )


def what_it_costs():
    yield stacked(
        graph(
            "Cores lost, by check",
            "Cores that do no useful work because of a finding.",
            "short",
            {"{{check}}": "sum by (check) (@lost_cores) > 0"},
            width=12,
        )
    )
    yield graph(
        "Share of the pool lost",
        "Lost cores over all that the pool should have. lost_capacity pages from a confirmed 10%.",
        "percentunit",
        {"{{confidence}}": "sum by (confidence) (@lost_cores) / scalar(@pool_cores > 0)"},
        width=12,
    )


def is_the_reconciler_well():
    yield timeline(
        "Sources",
        "Whether each collector and schedd answered.",
        {"{{kind}} {{name}}": "@source_up"},
        {"0": ("Failed", "red"), "1": ("Answered", "green")},
    )
    yield timeline(
        "Own faults",
        "Red while that is wrong with the reconciler.",
        {
            "Down": '1 - up{instance="$instance"}',
            "Verdict out of date": "@out_of_date",
            "Cycles stalled": "@stalled",
            "Check failed": "max(@check_failed)",
            "Database failing": "@store_failed",
            "History lost": "@history_lost",
            "Reload refused": "@reload_failed",
        },
        {"0": ("No", "green"), "1": ("Yes", "red")},
    )
    yield graph(
        "Cycle time",
        "A cycle that takes longer than the interval delays the next.",
        "s",
        {
            "whole cycle": "@last_cycle_duration_seconds",
            "wait between the looks": "@last_cycle_settle_seconds",
            "checks": "sum(@check_duration_seconds)",
            "interval": "@interval_seconds",
        },
    )
    yield graph(
        "Query times",
        "The ten slowest collectors and schedds, and the direct queries of startds.",
        "s",
        {
            "{{kind}} {{name}}": "topk(10, @source_query_seconds)",
            "startds, {{stat}}": "@startd_query_seconds",
        },
    )
    yield stacked(
        graph(
            "Startds",
            "What came of asking each startd directly in the last cycle.",
            "short",
            {"{{state}}": "@startds"},
        )
    )
    yield graph(
        "Oldest undelivered alert",
        "For each receiver that the reconciler sends to itself. Empty if it has none.",
        "s",
        {"{{receiver}}": "@alerts_oldest_pending_seconds"},
        width=12,
    )
    yield graph(
        "Alert delivery",
        "Messages a second, over all receivers. Empty if the reconciler has none.",
        "ops",
        {
            outcome.replace("_", " "): f"sum(rate(@alerts_{outcome}_total[$__rate_interval]))"
            for outcome in ("delivered", "failed_attempts", "dropped")
        },
        width=12,
    )


ROWS = {
    "Is the pool consistent?": is_the_pool_consistent,
    "What is wrong, and where?": what_is_wrong_and_where,
    "What does it cost?": what_it_costs,
    "Is the reconciler well?": is_the_reconciler_well,
}


def variable(name, label, selector):
    return (
        dashboard.QueryVariable(name)
        .label(label)
        .datasource(DATA_SOURCE)
        .query(f"label_values(htcondor_reconciler_info{selector}, {name})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
    )


def as_json():
    board = (
        dashboard.Dashboard("HTCondor reconciler")
        .uid("htcondor-reconciler")
        .description("Where an HTCondor pool's daemons disagree, and what that costs.")
        .tags(["htcondor"])
        .time("now-6h", "now")
        .refresh("1m")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
        )
        .with_variable(variable("pool", "Pool", ""))
        # One at a time, since two reconcilers on a pool would count everything twice.
        .with_variable(variable("instance", "Reconciler", '{pool="$pool"}'))
    )
    for title, panels in ROWS.items():
        board.with_row(dashboard.Row(title))
        for each in panels():
            board.with_panel(each)
    built = board.build()
    for number, each in enumerate(built.panels, start=1):
        each.id_val = number
    return JSONEncoder(sort_keys=True, indent=2).encode(built) + "\n"


if __name__ == "__main__":
    JSON_FILE.write_text(as_json())
