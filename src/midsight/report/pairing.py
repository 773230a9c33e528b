"""The paired part of a comparison."""

from midsight.report.page import Block, Section, Table
from midsight.studies.pairing import Comparison
from midsight.studies.stats import percent, points


def headline(found: Comparison) -> str:
    if not found.rows:
        lack = "no setting on the questions that they share" if found.shared else "no question"
        return f"{found.first} and {found.second} have {lack} in common, so nothing is paired"
    row = found.rows[0]
    lead, verb = row.difference, "is not shown to differ from"
    if lead.low > 0 or lead.high < 0:
        verb = f"is {'more' if lead.low > 0 else 'less'} accurate than"
    return (
        f"{found.second} {verb} {found.first}, {row.condition}: {points(lead)} points on "
        f"{lead.n:,} shared questions"
    )


def table(found: Comparison) -> Table:
    rows = [
        [
            row.condition,
            points(row.difference),
            percent(row.first),
            percent(row.second),
            f"{row.difference.n:,}",
        ]
        for row in found.rows
    ]
    caption = (
        f"Accuracy, and {found.second}'s lead in points, on the questions that both runs answered "
        "under each setting. The 95% intervals hold however unsure replies are graded, and do not "
        "allow for the number of rows. A fix or advice was chosen on some of these questions."
    )
    return Table(["setting", "difference", found.first, found.second, "questions"], rows, caption)


def notes(found: Comparison) -> list[str]:
    lines = []
    if found.only_first or found.only_second:
        lines.append(
            f"Left out for being in one run only: {found.only_first:,} questions of {found.first}, "
            f"and {found.only_second:,} of {found.second}."
        )
    if found.other_documents:
        lines.append(f"{found.other_documents:,} shared questions differ in their documents.")
    if not found.same_grading:
        lines.append("The runs were graded in different ways. --metric grades both again.")
    return lines


def section(found: Comparison) -> Section:
    blocks: list[Block] = [f"{headline(found)}.", *notes(found)]
    title = f"{found.second} against {found.first}, paired"
    return Section(title, blocks + [table(found)] * bool(found.rows))
