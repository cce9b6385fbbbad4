"""The self-contained HTML page and the CSV table that go with a report."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2

from .directory import Report

PAGE = "report.html"


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    charts: Sequence[str] = ()
    rows: Sequence[Report] = field(default_factory=list)


def render(template: str, values: dict[str, Any]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(values)


def accuracy_facts(accuracy: Report) -> Report:
    facts = {f"error on {accuracy['rows']} rows": accuracy["error"]}
    if "agreement" in accuracy:
        facts["agreement with float"] = f"{accuracy['agreement']:.2%}"
    for side, label in (("float", "float"), ("fixed", "fixed-point")):
        if accuracy.get("metric") == "r2":
            facts |= {f"{label} R²": accuracy[f"{side}_score"], f"{label} RMSE": accuracy[f"{side}_rmse"]}
        elif "metric" in accuracy:
            facts[f"{label} {accuracy['metric']}"] = f"{accuracy[f'{side}_score']:.2%}"
    return facts


def write_page(folder: Path, title: str, facts: Report, sections: Sequence[Section], report: Report) -> None:
    values = {"title": title, "facts": facts, "sections": sections, "diagnosis": report.get("diagnosis")}
    values |= {"notes": report.get("notes", []), "command": report.get("recommended", {}).get("command")}
    (folder / PAGE).write_text(render("report.html.j2", values), encoding="utf-8")


def write_table(path: Path, rows: Sequence[Report]) -> None:
    """For tables of our own figures; none of the cells is a user's text."""
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list({key: None for row in rows for key in row}), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
