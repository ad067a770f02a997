"""The index after a rollover is born set up, and keeps all that its owner's templates give."""

from contextlib import suppress

import pytest

from es_cfd_plugin.cluster import ClusterError
from es_cfd_plugin.mapping import read_setup

WISH = "I wish it had a hood."
OWN_ANALYZER = {"analysis": {"analyzer": {"own": {"type": "custom", "tokenizer": "whitespace"}}}}


@pytest.fixture(autouse=True)
def _remove_templates(owner):
    yield
    name = owner.name
    for path in (
        *(f"/_data_stream/{name}", f"/_data_stream/{name}2", f"/_index_template/{name}"),
        *(f"/_component_template/{prefix}{name}" for prefix in ("", "es-cfd-")),
        *(f"/_template/{prefix}{name}" for prefix in ("", "es-cfd-")),
    ):
        with suppress(ClusterError):
            owner.send("DELETE", path)


def template(analyzer):
    mappings = {"_meta": {"team": {"name": "search"}}, "properties": {"stars": {"type": "byte"}}}
    if analyzer:
        mappings["properties"]["text"] = {"type": "text", "analyzer": analyzer}
    return {"settings": {"refresh_interval": "7s", **OWN_ANALYZER}, "mappings": mappings}


def roll_over(owner, cluster, analyzer, name=None):
    """Returns the new index's description."""
    new = owner.send("POST", f"/{name or owner.name}/_rollover")["new_index"]
    described = owner.send("GET", f"/{new}")[new]
    properties = described["mappings"]["properties"]
    mirror = properties["cfd"]["properties"]["text"]["properties"]["counterfactual_text"]
    assert read_setup(cluster, new).fields == ("text",)
    assert properties["cfd"]["type"] == "nested"
    assert mirror.get("analyzer") == properties["text"].get("analyzer") == analyzer
    return described


def assert_owners_template_applies(described):
    assert described["settings"]["index"]["refresh_interval"] == "7s"
    assert described["mappings"]["properties"]["stars"] == {"type": "byte"}
    assert described["mappings"]["_meta"]["team"] == {"name": "search"}


@pytest.mark.parametrize("analyzer", ["english", "own", None])
def test_a_data_stream(owner, cluster, analyzer):
    owner.send("PUT", f"/_component_template/{owner.name}", {"template": template(analyzer)})
    body = {"index_patterns": [f"{owner.name}*"], "data_stream": {}, "composed_of": [owner.name]}
    owner.send("PUT", f"/_index_template/{owner.name}", body)
    review = {"@timestamp": "2026-01-01", "text": WISH}
    first = owner.put("1", review, op_type="create")["_index"]

    assert owner.backfill().indexed == 1
    assert owner.is_flagged("1", index=first)
    assert owner.backfill().indexed == 0
    assert_owners_template_applies(roll_over(owner, cluster, analyzer))
    owner.put("2", review, op_type="create")
    assert str(owner.backfill()) == "2 read, 1 tagged, 1 indexed, 1 unchanged, 0 rejected"


def test_a_shared_template_forces_no_field_on_others(owner):
    body = {"index_patterns": [f"{owner.name}*"], "data_stream": {}}
    owner.send("PUT", f"/_index_template/{owner.name}", body)
    other = {"@timestamp": "2026-01-01", "text": {"length": 3}}
    owner.put("1", other | {"text": WISH}, op_type="create")
    owner.put("1", other, index=f"{owner.name}2", op_type="create")

    owner.backfill()
    owner.send("POST", f"/{owner.name}2/_rollover")
    assert owner.put("2", other, index=f"{owner.name}2", op_type="create")["result"] == "created"


@pytest.mark.parametrize(
    ("kind", "analyzer"), [("index", "english"), ("legacy", "own"), ("none", "own")]
)
def test_a_rollover_alias(owner, cluster, kind, analyzer):
    patterns = {"index_patterns": [f"{owner.name}-*"]}
    if kind == "index":
        body = patterns | {"template": template(analyzer)}
        owner.send("PUT", f"/_index_template/{owner.name}", body)
    elif kind == "legacy":
        owner.send("PUT", f"/_template/{owner.name}", patterns | template(analyzer))
    alias = {"aliases": {owner.name: {"is_write_index": True}}}
    owner.send(
        "PUT", f"/{owner.name}-000001", alias | (template(analyzer) if kind == "none" else {})
    )
    owner.put("1", {"text": WISH})

    assert owner.backfill().indexed == 1
    described = roll_over(owner, cluster, analyzer)
    if kind != "none":
        assert_owners_template_applies(described)


def test_a_managed_template_is_left_alone(owner, caplog):
    body = {"index_patterns": [owner.name], "data_stream": {}, "_meta": {"managed": True}}
    owner.send("PUT", f"/_index_template/{owner.name}", body)
    before = owner.send("GET", f"/_index_template/{owner.name}")
    owner.put("1", {"@timestamp": "2026-01-01", "text": WISH}, op_type="create")

    assert owner.backfill().indexed == 1
    assert owner.send("GET", f"/_index_template/{owner.name}") == before
    assert "will not be set up until a backfill sees it" in caplog.text
