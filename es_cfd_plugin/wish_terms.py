"""What a counterfactual passage asks for, as terms that the engine can count."""

import re
from collections.abc import Iterable, Iterator
from html import unescape
from typing import NamedTuple
from unicodedata import normalize

from es_cfd_reranker.languages import STOP_WORDS, stem
from es_cfd_reranker.segmenting import segments

WISHES_KEY = "wishes"
_MOST_TERMS = 200
_LONGEST_PHRASE = 3
_LONGEST_WORD = 40
_TAG = re.compile(r"</?[a-z][^<>]{0,200}>")
_BREAK = re.compile(r"[.,;:!?()、。]")
# Japanese writes its grammar and its light verbs in hiragana alone.
_HIRAGANA = re.compile("[\u3041-\u309f\u30fc]+")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Model-written. These frame a wish, or praise its outcome, and name nothing that is wished for.
_FRAMING = {
    "en": STOP_WORDS["en"]
    | _words(
        """able about absolutely actually after again all almost already also although always am
        amazing another any anything appreciate appreciated around available awesome back
        beautiful because been before being best better bit both bought buy buying came can chosen
        come comes coming could couldn cute d definitely did didn do does doesn doing don done down
        easily either else enjoyed enough even ever expect expected expecting fantastic feel felt
        figured fine get gets getting give given go goes going gone good gorgeous got gotten great
        guess had hadn happy has having he her here him his hope hoped hopes hoping how however
        ideal inch inches included instead isn just keep kept kind knew know known least like liked
        little ll look looked looking looks lot love loved lovely m made make makes making many may
        maybe me might more most much must myself need needed needs never nice nicer now off
        offered one ones only order ordered ordering other otherwise our out over perfect perfectly
        perhaps please possibly prefer preferred pretty probably purchased put quite rather re
        really said see seemed seen she should shouldn slightly so some something somewhat sort
        star stars still such sure t tad taken than them then thing things think those though
        thought too tried try up us use used ve very want wanted wasn way we wear wearing well went
        weren what when where which while who why wish wished wishes wishing wonderful work worked
        worn would wouldn yet you your"""
    ),
    "de": STOP_WORDS["de"]
    | _words(
        """alle allerdings alles also besser bestellen bestellt bisschen bloß da dabei dafür damit
        dann dazu denn deutlich diese diesem diesen dieser dieses doch du durchaus dürfte eher
        eigentlich einfach erhofft erwartet etwas fände ganz geben gedacht gefallen gefreut gegeben
        gehabt gehofft gekauft gemacht gern gerne gewesen gewünscht gewusst gut gäbe haben hatte
        hier hätte hätten ideal ihm ihn ihr ja jedoch kaufen klasse können könnte könnten leider
        lieber machen mal man mehr mein meine meinem meinen meiner mich mir müssen müsste müssten
        nach natürlich noch nur optimal perfekt ruhig schon schön schöner sehr sein sich sicher so
        sollen sollte sollten sonst stern sterne super toll um uns viel vielleicht vor vorgestellt
        was wenig werden wir wird wirklich wohl worden wäre wären wünsche wünschen wünschenswert
        wünschte würde würden"""
    ),
    "ja": _words(
        """一 事 今 付く 何 個人 出来る 助かる 完璧 嬉しい 少々 少し 思う 感じ 方 更に 最高 有る
        有難い 有り難い 欲 欲しい 残念 気 点 為 的 知れる 私 良い 言う 買う 購入 頂く 頂ける
        少 多少 若干 期待"""
    ),
}
# In "I wish the strap were longer", the strap is the topic. Alone, it is not the wish.
_DEFINITE = {
    "en": _words("the this these my"),
    "de": _words("der die das den dem dieser diese dieses"),
}


class _Word(NamedTuple):
    stem: str
    written: str
    is_topic: bool


def wished_terms(passages: Iterable[str], language: str | None) -> dict[str, str]:
    """Stemmed words and phrases of counterfactual passages, each with the way it was written."""
    terms: dict[str, str] = {}
    for passage in passages:
        for clause in _BREAK.split(_TAG.sub(".", normalize("NFKC", unescape(passage)).lower())):
            for phrase in _phrases(list(_content_words(clause, language or ""))):
                written = " ".join(word.written for word in phrase)
                terms.setdefault(" ".join(word.stem for word in phrase), written)
                if len(terms) == _MOST_TERMS:
                    return terms
    return terms


def _phrases(words: list[_Word]) -> Iterator[list[_Word]]:
    has_more_than_topics = not all(word.is_topic for word in words)
    for start in range(len(words)):
        for end in range(start + 1, min(start + _LONGEST_PHRASE, len(words)) + 1):
            if not (has_more_than_topics and all(word.is_topic for word in words[start:end])):
                yield words[start:end]


def _content_words(clause: str, language: str) -> Iterator[_Word]:
    previous = ""
    for segment in segments(clause):
        word = segment.base_form
        framing = word in _FRAMING.get(language, ()) or _HIRAGANA.fullmatch(word)
        if not (framing or segment.is_particle or word.isdigit() or len(word) > _LONGEST_WORD):
            yield _Word(stem(word, language), word, previous in _DEFINITE.get(language, ()))
        previous = word
