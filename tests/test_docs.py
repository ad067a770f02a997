import re
from pathlib import Path

import click
import pytest

import es_cfd_plugin
from es_cfd_plugin.cli import main
from es_cfd_reranker.handlers import HANDLERS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def test_the_python_examples_run(cluster, index_name, monkeypatch):
    """They share the index that the first page fills."""
    monkeypatch.setattr("es_cfd_plugin.engine.LocalEngine.start", lambda self: cluster.address)
    first = ROOT / "docs/indexing.md"
    for page in sorted(PAGES, key=lambda page: page != first):
        for code in blocks(page, "python"):
            exec(code.replace('"reviews"', repr(index_name)), {})
    assert es_cfd_plugin.search("hood", index_name, cluster=cluster)["hits"]["hits"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_have_the_options_shown_and_links_lead_somewhere(page):
    script = "".join(blocks(page, "sh")).replace("\\\n", "")
    for words in map(str.split, re.findall(r"^es-cfd ([^#|>\n]*)", script, re.M)):
        command = main
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        known = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= known
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists()


def test_every_clause_that_is_handled_is_listed():
    page = (ROOT / "docs/searching.md").read_text("utf-8")
    assert [kind for kind in HANDLERS if f"`{kind}`" not in page] == []
