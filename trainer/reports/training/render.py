"""Writes the training report: one HTML file that needs nothing else, on screen or on paper."""

from pathlib import Path

from trainer.evaluation.results import Results
from trainer.reports import wording
from trainer.reports.drawing import class_colours, group_colour, page_templates, report_style
from trainer.reports.training.charts import (
    calibration_chart,
    forward_chart,
    grouping_chart,
    thinning,
)
from trainer.reports.training.strip import strip_charts

_OUTSIDE = "is outside the logged chainage"


def write_report(results: Results, path: Path) -> None:
    path.write_text(report_html(results), "utf-8", errors="replace")  # a file name may not encode


def report_html(results: Results) -> str:
    templates = page_templates("trainer.reports.training")
    templates.filters.update(
        target_title=wording.title,
        with_unit=wording.title_with_unit,
        stamp=wording.stamp,
        outcome=wording.outcome,
        unbroken=lambda text: text.replace(" %", "\N{NO-BREAK SPACE}%"),
        fixed=wording.fixed,
        amount=wording.amount,
        share=wording.share,
        group_colour=group_colour,
        thinning=thinning,
    )
    templates.globals.update(
        forward_chart=forward_chart,
        grouping_chart=grouping_chart,
        calibration_chart=calibration_chart,
        class_colours=class_colours,
        line_advice=wording.line_advice,
    )
    with report_style():
        return templates.get_template("report.html").render(
            results=results,
            dropped=_dropped_rows(results),
            strips=strip_charts(results),
            has_converted=any(x.converted for one in results.targets.values() for x in one.labels),
        )


def _dropped_rows(results: Results) -> tuple[int, int]:
    """Rows of the rock files that lost a value: all, and those that only lie outside the logs."""
    inside = {one.name for one in results.dropped_labels if _OUTSIDE not in one.text}
    every = {one.name for one in results.dropped_labels}
    return len(every), len(every - inside)
