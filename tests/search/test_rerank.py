import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from es_cfd_plugin import CfdError, rerank
from tests.search.indices import tagged

TEXTS = ["[I wish the kettle had a whistle.]", "Solid kettle. [It should whistle.]", "It whistles."]
STORED = [tagged({"text": text}) for text in TEXTS]


def scores(ranked):
    return {hit.position: pytest.approx(hit.score) for hit in ranked}


def test_stored_tags_decide_and_each_held_word_takes_an_equal_share():
    hits = [{"_source": record, "_score": 10} for record in STORED]
    ranked = rerank("kettle whistle", {"hits": {"hits": hits}}, weight=0.2)
    assert list(scores(ranked).items()) == [(2, 10), (1, 6), (0, 2)]
    assert ranked[1].hit is hits[1] and ranked[1].wished == ("whistle",)
    assert scores(rerank("kettle whistle", hits, mode="filter")) == {2: 10, 1: 5}
    assert scores(rerank("kettle whistle", hits, mode="only")) == {0: 10, 1: 10}


@pytest.mark.parametrize(
    ("query", "wish", "fact"),
    [
        ("hoods", "I wish it had a hood.", "The hood is warm."),
        ("Kapuze", "Ich hätte mir eine Kapuze gewünscht.", "Die Kapuze ist warm."),
        ("ポケット", "良いジャケット。ポケットがあればよかった。", "ポケットが便利です。"),
    ],
)
def test_texts_are_tagged_and_ranked_by_overlap(tagger, query, wish, fact):
    ranked = rerank(query, [wish, "Nice.", fact], tagger=tagger, weight=0.2)
    assert list(scores(ranked).items()) == [(2, 1), (0, 0.2), (1, 0)]


def test_a_tag_of_another_text_is_not_believed(tagger):
    (record,) = tagger.tag_records([{"text": "I wish it had a hood."}])
    assert not rerank("hood", [record | {"text": "The coat has a hood."}], tagger=tagger)[0].wished


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.floats(-1e6, 1e6), min_size=3, max_size=3), st.floats(0, 1))
def test_no_score_rises_and_an_unwished_one_stays(given_scores, weight):
    ranked = rerank("kettle whistle", STORED, scores=given_scores, weight=weight)
    assert all(hit.score <= given_scores[hit.position] for hit in ranked)
    assert [hit.score for hit in ranked if hit.position == 2] == given_scores[2:]
    assert [hit.score for hit in ranked] == sorted((hit.score for hit in ranked), reverse=True)


def test_bad_hits_are_named():
    with pytest.raises(CfdError, match="They have: body"):
        rerank("hood", [{"body": "A hood."}])
    with pytest.raises(ValueError, match="score of hit 1"):
        rerank("hood", STORED, scores=[1, float("nan"), 2])
