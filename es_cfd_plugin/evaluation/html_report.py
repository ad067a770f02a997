"""A relevance report as one self-contained page."""

import base64
import io
from collections.abc import Iterator
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import jinja2
from matplotlib.figure import Figure

from es_cfd_plugin.evaluation.changes import moves
from es_cfd_plugin.evaluation.measures import NDCG
from es_cfd_plugin.evaluation.runs import PAGE
from es_cfd_plugin.evaluation.tabulation import tables

if TYPE_CHECKING:
    from es_cfd_plugin.evaluation.report import RelevanceReport

_QUERIES_SHOWN = 50
_GOOD, _BAD, _NEUTRAL = "#1b7f5c", "#c2410c", "#64748b"


def render(report: "RelevanceReport") -> str:
    source = files(__package__).joinpath("report.html").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(source)
    plots = [(title, _as_data_url(figure)) for title, figure in _plots(report)]
    return template.render(report=report, tables=tables(report), plots=plots, pages=_pages(report))


def _pages(report: "RelevanceReport") -> list[dict[str, Any]]:
    """The first pages that changed most, before and after."""
    plain, run = report.runs["off"], report.runs[report.main_mode]
    gains = {each["id"]: each["gain"] for each in report.gains(report.main_mode)}
    moved = {query: own for query in plain if (own := moves(plain[query], run[query]))}
    shown = sorted(moved, key=lambda query: (-abs(gains.get(query, 0)), -len(moved[query])))
    shown = shown[:_QUERIES_SHOWN]
    texts = report.searcher.texts([hit for q in shown for r in (plain, run) for hit in r[q][:PAGE]])

    def page(query: str, after: bool) -> Iterator[dict[str, Any]]:
        ranks = {move.hit.id: move for move in moved[query]}
        judge = report.judge
        for hit in (run if after else plain)[query][:PAGE]:
            yield {
                "id": hit.id,
                "move": ranks.get(hit.id),
                "grade": judge.qrels[query].get(hit.id) if judge else None,
                "reason": (judge.reasons or {}).get(query, {}).get(hit.id) if judge else None,
                "texts": texts[hit],
            }

    return [
        {"id": q, "gain": gains.get(q), "before": page(q, False), "after": page(q, True)}
        for q in shown
    ]


def _plots(report: "RelevanceReport") -> Iterator[tuple[str, Figure]]:
    def new_axes(**labels: str) -> Any:
        axes = Figure(figsize=(5, 3), layout="constrained").subplots()
        axes.spines[["top", "right"]].set_visible(False)
        axes.set(**labels)
        return axes

    modes, summaries = list(report.summary), list(report.summary.values())
    if report.judge:
        axes = new_axes(ylabel=NDCG)
        axes.bar(modes, [own[NDCG] for own in summaries], color="#cbd5e1")
        for mode, own in report.summary.items():
            if ends := own["intervals"][NDCG]:
                axes.vlines(mode, *ends, color="black")
        yield f"{NDCG} by mode, with 95% intervals", axes.figure
        gains = [each["gain"] for each in report.gains(report.main_mode)]
        axes = new_axes(xlabel="Queries, sorted", ylabel=f"Change in {NDCG}")
        edges = range(len(gains) + 1)
        axes.stairs([max(gain, 0) for gain in gains], edges, fill=True, color=_GOOD)
        axes.stairs([min(gain, 0) for gain in gains], edges, fill=True, color=_BAD)
        axes.axhline(0, color=_NEUTRAL, linewidth=0.8)
        yield f"Each query with {report.main_mode}, against off", axes.figure
    else:
        axes = new_axes(ylabel="First pages changed")
        axes.bar(
            modes[1:], [own["changes"]["pages_changed"] for own in summaries[1:]], color=_NEUTRAL
        )
        yield "Pages that change, by mode", axes.figure
    if report.tuning:
        axes = new_axes(xlabel="Weight", ylabel=NDCG)
        for name, curve in report.tuning.curves().items():
            axes.plot(list(curve), list(curve.values()), marker=".", label=name)
        axes.legend(fontsize="small")
        yield "The sweep, by threshold and scope", axes.figure


def _as_data_url(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=160)
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
