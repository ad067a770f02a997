"""The ranking rules for each kind of clause and of mapping, on the real engine."""

import pytest

from es_cfd_plugin import CfdError, mapping
from es_cfd_plugin.searching import rewrite
from tests.search.indices import ENGLISH, WEIGHT, create, kept, load, scores, unmarked, write

KETTLES = {
    "fact": "Solid kettle with a whistle.",
    "half": "Solid kettle. [I wish it had a whistle.]",
    "wish": "[I wish it were a kettle with a whistle.]",
    "echo": "The kettle whistles. [I wish the whistle were louder.]",
}
HOODS = {"fact": "It has a hood.", "wish": "[I wish it had a hood.]"}
DEMOTED = {"fact": 1, "wish": WEIGHT}


def match(text, field="text", **options):
    return {"match": {field: {"query": text, **options}}}


def test_only_the_wished_words_share_is_multiplied(cluster, index_name):
    load(cluster, index_name, KETTLES)
    kettle, whistle = (scores(cluster, index_name, match(w), "off") for w in ("kettle", "whistle"))
    for query in (
        match("kettles whistling"),
        match("the kettle whistle", operator="and"),
        match("ketle whistle", fuzziness=1, minimum_should_match=2),
        {"multi_match": {"query": "kettle whistle", "type": "cross_fields", "fields": ["t*"]}},
        {"query_string": {"query": "kettle AND text:whistle"}},
        {"query_string": {"query": "kettle whistle", "fields": [], "fuzziness": "AUTO"}},
        {"simple_query_string": {"query": "kettle + whistle", "fields": ["text"]}},
    ):
        shares = kept(cluster, index_name, query)
        assert (shares["fact"], shares["echo"], shares["wish"]) == (1, 1, WEIGHT), query
        assert WEIGHT < shares["half"] < 1, query
    ours = scores(cluster, index_name, match("kettle whistle"))
    assert ours["half"] == pytest.approx(kettle["half"] + WEIGHT * whistle["half"])


def test_filter_and_only(cluster, index_name):
    load(cluster, index_name, KETTLES)
    either, both = match("kettle whistle"), match("kettle whistle", operator="and")
    assert scores(cluster, index_name, either, "filter").keys() == {"fact", "half", "echo"}
    assert scores(cluster, index_name, both, "filter").keys() == {"fact", "echo"}
    assert scores(cluster, index_name, either, "only").keys() == {"half", "wish", "echo"}


def test_a_phrase_is_one_word(cluster, index_name):
    texts = {
        "wish": "Deep blue, with pockets. [I wish it had deep pockets.]",
        "fact": "Deep pockets",
    }
    load(cluster, index_name, texts)
    for kind, text in [("match_phrase", "deep pockets"), ("match_phrase_prefix", "deep po")]:
        assert kept(cluster, index_name, {kind: {"text": {"query": text}}}) == DEMOTED


def test_filters_and_negations_are_left_alone(cluster, index_name):
    texts = HOODS | {"wool": "It has a hood. [I wish it were wool.]", "zip": "[A zip.] A hood."}
    load(cluster, index_name, texts)
    query = {"bool": {"must": match("hood"), "must_not": match("wool")}}
    assert kept(cluster, index_name, query) == DEMOTED | {"zip": 1}
    query = {"bool": {"must": match("hood"), "filter": match("zip")}}
    assert scores(cluster, index_name, query, "filter").keys() == {"zip"}
    for body in ({"query": {"match_all": {}}}, {"query": {"unknown": {"query": match("hood")}}}):
        assert rewrite(body, index_name, cluster=cluster) == body


def test_our_fields_never_match(cluster, index_name):
    load(cluster, index_name, HOODS)
    for text in ("en", "true"):
        assert not scores(cluster, index_name, {"query_string": {"query": text}}, "off")


def test_synonyms_and_multi_fields_use_their_own_analyzers(cluster, index_name):
    analysis = {
        "filter": {"same": {"type": "synonym_graph", "synonyms": ["hood, rain cover"]}},
        "analyzer": {"same": {"tokenizer": "standard", "filter": ["lowercase", "same"]}},
    }
    text = {"type": "text", "analyzer": "standard", "search_analyzer": "same"}
    properties = {"text": text | {"fields": {"english": ENGLISH}}}
    texts = HOODS | {"other": "It has hoods. [I wish it had a hood.]"}
    load(cluster, index_name, texts, properties=properties, settings={"analysis": analysis})
    assert kept(cluster, index_name, match("rain cover")) == DEMOTED | {"other": WEIGHT}
    assert kept(cluster, index_name, match("hood", "text.english")) == DEMOTED | {"other": 1}


def test_japanese_words_are_whole_and_one_character_is_found(cluster, index_name):
    texts = {"fact": "ポケットと袖が便利。", "wish": "良いジャケット。[ポケットと袖が欲しかった。]"}
    load(cluster, index_name, texts, language="ja")
    assert kept(cluster, index_name, match("ポケット")) == DEMOTED
    assert kept(cluster, index_name, match("袖")) == DEMOTED


def test_lists_and_nested_reviews(cluster, index_name):
    def product(*texts):
        return {"notes": list(texts), "reviews": [{"text": text} for text in texts]}

    records = {"fact": product(HOODS["wish"], HOODS["fact"]), "wish": product("Ok", HOODS["wish"])}
    properties = {"notes": ENGLISH, "reviews": {"type": "nested", "properties": {"text": ENGLISH}}}
    load(cluster, index_name, records, ["notes", "reviews.text"], properties)
    assert kept(cluster, index_name, match("hood", "notes")) == DEMOTED
    nested = {"path": "reviews", "query": match("hood", "reviews.text"), "score_mode": "max"}
    assert kept(cluster, index_name, {"nested": nested}) == DEMOTED


def test_a_copy_to_target_is_demoted_unless_another_source_states_the_word(cluster, index_name):
    source = ENGLISH | {"copy_to": "all"}
    records = {"fact": {"text": HOODS["wish"], "name": "Hood"}, "wish": {"text": HOODS["wish"]}}
    load(cluster, index_name, records, properties={"text": source, "name": source, "all": ENGLISH})
    assert kept(cluster, index_name, match("hood", "all")) == DEMOTED


def test_an_alias_over_tagged_and_untagged_indices(cluster, index_name):
    load(cluster, f"{index_name}-a", HOODS)
    create(cluster, f"{index_name}-b", {"text": {"type": "text"}})
    write(cluster, f"{index_name}-b", {"untagged": {"text": unmarked(HOODS["wish"])}})
    cluster.unchecked("PUT", f"/{index_name}-*/_alias/{index_name}")
    assert kept(cluster, index_name, match("hood")) == DEMOTED | {"untagged": 1}


@pytest.mark.parametrize(
    ("properties", "field", "reason"),
    [
        ({"text": {"type": "keyword"}}, "text", "mapped as keyword"),
        ({"text": {"type": "text", "index": False}}, "text", "not as searchable text"),
        ({"text": {"type": "text", "fields": {"en": ENGLISH}}}, "text.en", "Tag 'text'"),
        ({"text": ENGLISH | {"copy_to": "all"}, "all": ENGLISH}, "all", "Tag its sources"),
        ({"text": ENGLISH, "cfd": {"type": "keyword"}}, "text", "already has a field 'cfd'"),
        (
            {"r": {"type": "nested", "include_in_parent": True, "properties": {"text": ENGLISH}}},
            "r.text",
            "include_in_parent",
        ),
    ],
)
def test_what_could_not_be_demoted_is_refused_at_set_up(
    cluster, index_name, properties, field, reason
):
    create(cluster, index_name, properties)
    with pytest.raises(CfdError, match=reason):
        mapping.set_up(cluster, index_name, [field], {}, "en")


@pytest.mark.parametrize("words", [150, 1000])
def test_a_query_of_very_many_words_stays_within_the_engines_limits(cluster, index_name, words):
    load(cluster, index_name, HOODS)
    text = " ".join(["hood", *(f"w{number}" for number in range(words))])
    assert kept(cluster, index_name, match(text)) == DEMOTED
