"""The report as plain text, to paste into a laboratory system."""

from collections.abc import Iterator

from napari_histo_anomaly.exports.report import document
from napari_histo_anomaly.exports.report.document import Gallery, Heading, Report, ReportElement


def as_text(report: Report) -> bytes:
    """Render a report without its pictures, in UTF-8."""
    lines, follows_heading = [report.title, report.status, report.intended_use], False
    for element in (*report.body, *report.appendix):
        if isinstance(element, Gallery):
            continue
        if not (follows_heading or (isinstance(element, Heading) and element.is_minor)):
            lines.append("")
        lines += filter(None, _lines(element))
        follows_heading = isinstance(element, Heading)
    return "\n".join([*lines, ""]).encode(errors="replace")


def _lines(element: ReportElement) -> Iterator[str]:
    match element:
        case document.Heading(text) | document.Paragraph(text):
            yield text
        case document.Points(lines):
            yield from (f"- {line}" for line in lines)
        case document.Notice(title, lines):
            yield from (title, *(f"- {line}" for line in lines))
        case document.Headline(category, unseen, tally, basis):
            yield from (f"{category}; {unseen}" if unseen else category, tally, basis)
        case document.Table(groups):
            for group in groups:
                yield from (group.title, group.aside and f"  {group.aside}")
                yield from (f"{row.label}: {row.value}" for row in group.rows)
