"""A denial beside a wish states nothing, and takes nothing else with it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from es_cfd_plugin.denials import find_denials
from es_cfd_plugin.documents import split_text, with_tags

WISH = "I wish it were."


def stated(text, language=None):
    scope = [len(text) + 1, len(text) + len(WISH)]
    tag = {"language": language, "sentences": [{"scopes": [scope]}]}
    return "|".join(split_text(f"{text} {WISH}", tag)[1])


@pytest.mark.parametrize(
    ("text", "denied", "kept"),
    [
        ("Lovely skirt, no lining.", "lining", "skirt"),
        ("There are no side pockets on this coat.", "pockets", "coat"),
        ("The coat doesn't have pockets and the hood is huge.", "pockets", "hood"),
        ("The coat doesn’t have any pockets.", "pockets", "coat"),
        ("The coat doesn&#39;t have pockets.", "pockets", "coat"),
        ("the coat DOESNT COME WITH A BELT", "BELT", "coat"),
        ("No pockets, hood or lining, but warm.", "lining", "warm"),
        ("No pockets, great lining.", "pockets", "lining"),
        ("It has neither pockets nor a hood but is warm.", "hood", "warm"),
        ("The straps are not adjustable.", "adjustable", "straps"),
        ("The fabric isn't very soft or stretchy.", "stretchy", "fabric"),
        ("The fabric doesn't stretch.", "stretch", "fabric"),
        ("It is not a warm jacket.", "warm", "jacket"),
        ("This top is not available in petite.", "petite", "top"),
        ("The shirt is not made of cotton.", "cotton", "shirt"),
        ("The lack of pockets makes the coat useless.", "pockets", "coat"),
        ("The dress lacks a slip.", "slip", "dress"),
        ("A dress without a lining is sheer.", "lining", "sheer"),
        ("No hood\nPockets are deep.", "hood", "Pockets"),
        ("Schöner Rock ohne Futter.", "Futter", "Rock"),
        ("Die Jacke hat leider keine Taschen.", "Taschen", "Jacke"),
        ("die jacke hat leider keine richtigen taschen", "taschen", "jacke"),
        ("Ohne Taschen wirkt Leinen leicht.", "Taschen", "Leinen"),
        ("Keine Taschen oder Kapuze an der Jacke.", "Kapuze", "Jacke"),
        ("Der Jacke fehlt leider eine Kapuze.", "Kapuze", "Jacke"),
        ("Gute Jacke, nur die Kapuze fehlt.", "Kapuze", "Jacke"),
        ("Gute Jacke. Taschen gibt es leider nicht.", "Taschen", "Jacke"),
        ("Ein Futter ist nicht vorhanden, der Rock ist dünn.", "Futter", "Rock"),
        ("Der Rock ist nicht gefüttert.", "gefüttert", "Rock"),
        ("Der Rock hat weder Futter noch Taschen.", "Taschen", "Rock"),
        ("このジャケットはポケットがない。", "ポケット", "ジャケット"),
        ("スカートに裏地はありません。", "裏地", "スカート"),
        ("フードが付いていないコートです。", "フード", "コート"),
        ("ポケットもフードもなくて、生地は厚い。", "ポケット", "生地"),
        ("鍋に取っ手がなかった。", "取っ手", "鍋"),
        ("裏地なしのスカート。", "裏地", "スカート"),
        ("裏地無しのスカート。", "裏地", "スカート"),
        ("生地は防水ではない。", "防水", "生地"),
        ("生地が柔らかくない。", "柔らか", "生地"),
    ],
)
def test_a_denial_ends_with_the_thing_denied(text, denied, kept):
    assert denied not in stated(text)
    assert kept in stated(text)


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("No problems with the zipper.", "zipper"),
        ("No zipper problems so far.", "zipper"),
        ("I don't have any issues with the zipper.", "zipper"),
        ("It is not only soft but warm.", "soft"),
        ("It is not just soft.", "soft"),
        ("It is not too long.", "long"),
        ("I don't like the pockets.", "pockets"),
        ("I wore it without the belt.", "belt"),
        ("Good with or without a belt.", "belt"),
        ("It is no longer soft.", "soft"),
        ("No doubt soft.", "soft"),
        ("The knot pockets are cute.", "pockets"),
        ("No pockets inside, but two pockets outside.", "pockets"),
        ("Keine Probleme mit dem Reißverschluss.", "Reißverschluss"),
        ("Keine Akkuprobleme.", "Akku"),
        ("Nicht nur weich, sondern warm.", "weich"),
        ("Der Rock ist nicht zu kurz.", "kurz"),
        ("Ohne Zweifel weich.", "weich"),
        ("Auch Taschen fehlen nicht.", "Taschen"),
        ("Auch Taschen dürfen nicht fehlen.", "Taschen"),
        ("Der Jacke fehlt nichts.", "Jacke"),
        ("ファスナーは問題ない。", "ファスナー"),
        ("ファスナーも問題はありません。", "ファスナー"),
        ("ポケットだけでなくフードもある。", "ポケット"),
        ("ポケットが一つしかない。", "ポケット"),
        ("ポケットが少ない。", "ポケット"),
        ("ポケットがないわけではない。", "ポケット"),
        ("電池がなくなるのが早い。", "電池"),
    ],
)
def test_praise_and_plain_mentions_still_state_the_word(text, word):
    assert word in stated(text)


def test_no_is_another_word_in_other_languages():
    assert "bolso" in stated("Cabe no bolso.", "pt")


def test_a_denial_is_not_a_wish():
    tag = {"sentences": [{"scopes": [[11, 31]]}]}
    stored = with_tags({"text": "No lining. I wish it had a hood."}, {"text": tag})["cfd"]["text"]
    assert stored["counterfactual_text"] == ["I wish it had a hood"]
    assert stored["factual_text"] == []


def test_a_text_without_a_wish_is_not_cut():
    assert split_text("No lining.", {"sentences": []}) == ([], ["No lining."])


PIECES = [
    "no ",
    "not ",
    "or ",
    "a ",
    "keine ",
    "fehlt ",
    "hood",
    "Hut ",
    "蓋",
    "がない",
    "&amp;",
    ", ",
]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=20).map("".join))
def test_stated_passages_are_pieces_of_the_text_in_order(text):
    assert all(0 <= start < end <= len(text) for start, end in find_denials(text))
    position = 0
    for passage in split_text([text, WISH], {"sentences": [{"item": 1, "scopes": [[0, 14]]}]})[1]:
        position = text.index(passage, position) + len(passage)
