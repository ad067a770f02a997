"""The ranking rules, for random queries against the real engine."""

import os
import uuid
from copy import deepcopy

import pytest
from hypothesis import HealthCheck, given, note, settings
from hypothesis import strategies as st

from es_cfd_plugin.catalog import Catalog
from es_cfd_plugin.cluster import Cluster, ClusterError, url_path
from es_cfd_plugin.searching import send
from tests.search import random_corpus
from tests.search.indices import scores_of
from tests.search.random_corpus import WORDS
from tests.search.random_queries import Queries

EXAMPLES = int(os.environ.get("ES_CFD_TEST_EXAMPLES", 60))
# The engine adds 32-bit floats, so the order of a sum shows in its last digit.
ROUNDING = 1e-6


def examples(count):
    checks = list(HealthCheck)
    return settings(
        max_examples=count, deadline=None, derandomize=True, suppress_health_check=checks
    )


@pytest.fixture(scope="module", params=list(WORDS))
def corpus(request, cluster):
    index = f"test-{uuid.uuid4().hex[:12]}"
    yield random_corpus.build(cluster, index, request.param)
    cluster.unchecked("DELETE", url_path(index))


@pytest.fixture(scope="module")
def catalog(engine_url):
    """Checking a body against the schemas takes longer than running it, so one test does that."""
    return Catalog(Cluster.of(engine_url))


def run(catalog, corpus, query, mode, weight=0.25):
    body = {"query": query, "size": 100, "_source": False}
    sent = deepcopy(body)
    rewritten = catalog.rewrite(body, corpus.index, mode=mode, weight=weight)
    assert body == sent
    return scores_of(send(catalog, corpus.index, rewritten.body))


def draw_words(data, corpus):
    words = st.sampled_from(WORDS[corpus.language])
    return data.draw(st.lists(words, min_size=1, max_size=4, unique=True))


def check_rules(catalog, corpus, query, words, weight, scores_only_words):
    try:
        plain = run(catalog, corpus, query, "off")
    except ClusterError:
        return
    ours = run(catalog, corpus, query, "downweight", weight)
    assert ours.keys() == plain.keys()
    unwished = plain.keys() - corpus.wishing_for(words)
    unwished |= {id_ for id_ in plain if id_.startswith("echo")}
    for id_, score in ours.items():
        assert weight * plain[id_] * (1 - ROUNDING) <= score <= plain[id_] * (1 + ROUNDING), id_
        if id_ in unwished:
            assert score == pytest.approx(plain[id_], rel=ROUNDING), id_
        elif id_.startswith("wish") and scores_only_words:
            assert score == pytest.approx(weight * plain[id_], rel=ROUNDING), id_

    filtered = run(catalog, corpus, query, "filter")
    assert unwished <= filtered.keys() <= plain.keys()
    assert all(filtered[id_] == pytest.approx(plain[id_], rel=ROUNDING) for id_ in unwished)
    assert not (scores_only_words and any(filtered[id_] for id_ in filtered if "wish" in id_))

    only = run(catalog, corpus, query, "only")
    assert only == pytest.approx({id_: plain[id_] for id_ in only}, rel=ROUNDING)
    assert only.keys() >= {id_ for id_ in plain if ours[id_] < plain[id_] * (1 - ROUNDING)}


@examples(EXAMPLES)
@given(data=st.data())
def test_any_query_keeps_the_rules(catalog, corpus, data):
    words = draw_words(data, corpus)
    queries = Queries(data.draw, corpus.language, words)
    query = queries.query()
    note(query)
    weight = data.draw(st.sampled_from([0.25, 0.9, 0, 1]))
    check_rules(catalog, corpus, query, words, weight, queries.scores_only_words)


@examples(EXAMPLES // 4)
@given(data=st.data())
def test_each_word_is_demoted_by_itself(catalog, corpus, data):
    """The oracle asks the engine for each word's plain score in each field, and adds them up."""
    words = [word[0] for word in draw_words(data, corpus) if "-" not in word[0]] or ["none"]
    kind, combine = data.draw(st.sampled_from([("best_fields", max), ("most_fields", sum)]))
    expected = {"downweight": {}, "filter": {}}
    occurs = set()
    for field, boost in [("title", 2), ("text", 1)]:
        for word in words:
            # A stemmer joins the first two spellings of a word.
            forms = next((w[:2] for w in WORDS[corpus.language] if w[0] == word), ())
            forms = [word] if word in ("zipper", "Futter") else forms
            for id_, score in run(catalog, corpus, {"match": {field: word}}, "off").items():
                stated, _, wish = corpus.records.get(id_, {field: word})[field].partition("[")
                wish, _, after = wish.partition("]")
                is_wished = not any(form in f"{stated} {after}" for form in forms)
                occurs |= {id_} if any(form in wish for form in forms) else set()
                for mode, weight in [("downweight", 0.25), ("filter", 0)]:
                    fields = expected[mode].setdefault(id_, {"title": 0, "text": 0})
                    fields[field] += boost * score * (weight if is_wished else 1)
    query = {"query": " ".join(words), "fields": ["title^2", "text"], "type": kind}
    for mode, by_id in expected.items():
        totals = {id_: combine(fields.values()) for id_, fields in by_id.items()}
        found = run(catalog, corpus, {"multi_match": query}, mode)
        assert found == pytest.approx({id_: s for id_, s in totals.items() if s}, rel=ROUNDING)
    assert run(catalog, corpus, {"multi_match": query}, "only").keys() == occurs


@examples(EXAMPLES // 4)
@given(data=st.data())
def test_any_characters_cause_no_new_error(catalog, corpus, data):
    word = WORDS[corpus.language][0]
    noise = st.text('+-|&!(){}[]^"~*?:\\/<>= \t\u3000\0.2🧥\u0301', max_size=3)
    pieces = st.one_of(noise, st.sampled_from([*word, " AND ", " NOT ", "text:"]))
    text = "".join(data.draw(st.lists(pieces, max_size=6)))
    kind = data.draw(st.sampled_from(["query_string", "simple_query_string", "multi_match"]))
    query = {kind: {"query": text, "fields": ["text", "title"]}}
    note(query)
    check_rules(catalog, corpus, query, WORDS[corpus.language], 0.25, False)


@examples(4)
@given(data=st.data())
def test_bodies_are_valid_for_elasticsearch(shared_data, cluster, corpus, data):
    query = Queries(data.draw, corpus.language, draw_words(data, corpus)).query(1)
    mode = data.draw(st.sampled_from(["downweight", "filter", "only"]))
    catalog = Catalog(cluster)
    assert run(catalog, corpus, query, mode).keys() <= run(catalog, corpus, query, "off").keys()
