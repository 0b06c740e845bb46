"""Writes the training report: one HTML file that needs nothing else, on screen or on paper."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import jinja2

from trainer.evaluation.results import Results
from trainer.reports import wording
from trainer.reports.drawing import CLASS_COLOURS, group_colour, report_style
from trainer.reports.training.charts import forward_chart, grouping_chart, thinning
from trainer.reports.training.strip import strip_charts


def write_report(results: Results, path: Path) -> None:
    path.write_text(report_html(results), "utf-8", errors="replace")  # a file name may not encode


def report_html(results: Results) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        target_title=wording.title,
        with_unit=wording.title_with_unit,
        stamp=wording.stamp,
        fixed=wording.fixed,
        amount=wording.amount,
        share=wording.share,
        group_colour=group_colour,
        thinning=thinning,
    )
    templates.globals.update(
        forward_chart=forward_chart, grouping_chart=grouping_chart, class_colours=CLASS_COLOURS
    )
    with report_style():
        return templates.get_template("report.html").render(
            results=results,
            strips=strip_charts(results),
            trained=datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=results.serial),
        )
