"""Plain denials, such as "no lining", in English, German and Japanese.

A denial beside a wish must not count as stating the word. Taking too much would demote a review
for a word that it does state, so a denial ends with the thing denied: "no pockets on this coat"
still states the coat. Every repeat is bounded, which keeps the time linear.
"""

import re
from collections.abc import Iterator

from es_cfd_ingest.text import Readable, Span, fold


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


def _word(but_not: str) -> str:
    return rf"(?!{_any_of(but_not)}(?![\w-]))\w{{1,40}}+(?:[-'%]\w{{0,20}}+){{0,3}}+"


def _spaced(*patterns: str) -> re.Pattern[str]:
    """One pattern for all, from the start of a word. No denial crosses a line break."""
    return re.compile(rf"\b(?:{'|'.join(patterns)})".replace(" ", r"[^\S\n]"))


_EN_WORD = _word(
    """a an the this that these those my your his her its our their i you he she it we they me them
    there which who what when where while and or nor but so yet because since as if though although
    than then also too only just even either at by for from in into of on to with without about
    around under over near after before through like is are was were be been has have had do does
    did will would can could should no not \\w{2,6}n'?t makes? made means? meant"""
)
_EN_ARTICLE = r"(?:(?:an?|any|much|enough|a lot of|a bit of|any (?:kind|sort) of) )?"
_EN_THING = rf"{_EN_ARTICLE}{_EN_WORD}(?: {_EN_WORD}){{0,2}}"
_EN_THINGS = rf"{_EN_THING}(?:(?:, {_EN_THING}){{0,2}},? n?or {_EN_THING}|/{_EN_THING})?"
_EN_DEGREE = _any_of(
    "very really as so that all at even quite actually exactly fully particularly terribly super"
)
_EN_QUALITY = rf"(?:{_EN_DEGREE} ){{0,3}}(?:an? (?:very )?)?(?:100% )?{_EN_WORD}"
_EN_NOT = rf"(?:not|{_any_of('is are was were does do did ai has')}n'?t)"
_EN_OFFERS = (
    r"(?:have|has|had|having|got|include|offer|feature|provide"
    r"|(?:comes?|came|available|offered|sold|made) (?:with|in|of|from))"
)
_ENGLISH = _spaced(
    rf"{_EN_NOT}(?: {_EN_DEGREE}| seem to| appear to)? {_EN_OFFERS} {_EN_THINGS}",
    rf"(?:no(?! longer)|zero|neither|(?<!or )(?:without|w/o)|lack of|absence of) {_EN_THINGS}",
    rf"(?:lack(?:s|ed|ing)?(?: in)?|missing(?= an? )|(?<=is |'s )missing) {_EN_THINGS}",
    rf"{_EN_NOT} (?:any|much|enough|a lot of) {_EN_THINGS}",
    rf"(?<!if )(?<!why ){_EN_NOT} {_EN_QUALITY}(?: n?or {_EN_QUALITY})?",
)

_DE_WORD = _word(
    """der die das den dem des diese[mnrs]? meine?[mnrs]? eine?[mnrs]? ich du er sie es wir ihr man
    mir mich und oder noch aber sondern denn doch weil da dass wenn als wie so was nur auch zu mehr
    am an auf aus bei beim durch für fuer im in mit nach ohne über um unter vom von vor zum zur ist
    sind war waren hat haben hatte hatten wird werden kann gibt keine?[mnrs]? nichts? leider"""
)
_DE_FILLER = (
    rf"(?:{_any_of('leider aber auch jedoch allerdings mir uns hier nur noch gar')} ){{0,3}}"
)
# Only an inflected adjective can stand before the noun, and a capital letter ends the run.
_DE_THING = rf"(?:(?=\w{{2,40}}e[mnrs]? ){_DE_WORD} ){{0,2}}{_DE_WORD}"
_DE_THINGS = rf"{_DE_THING}(?: (?:oder|noch) {_DE_THING})?"
_DE_ARTICLE = r"(?:(?:eine?[mnrs]?|der|die|das|an|jegliche[mnrs]?) )?"
_DE_DEGREE = _any_of("sehr so ganz wirklich besonders richtig gerade einmal mal allzu")
_GERMAN = _spaced(
    rf"(?:keine?[mnrs]?|keinerlei|weder|(?<!oder )(?<!nicht )ohne) (?:eine?[nm]? )?{_DE_THINGS}",
    rf"(?:fehl(?:t|en|te|ten|ende[mnrs]?)|vermisse) {_DE_FILLER}{_DE_ARTICLE}{_DE_THINGS}",
    rf"{_DE_WORD} fehl(?:t|en|te|ten)\b(?! {_DE_FILLER}(?:nichts?|nie|darf|dürfen|eine?|d..)\b)",
    rf"{_DE_WORD} (?:gibt es|gab es|hat (?:er|sie|es)) {_DE_FILLER}(?:nicht|keine?[ns]?)(?! \w)",
    rf"{_DE_WORD} (?:ist|sind|war|waren) {_DE_FILLER}(?:nicht|keine?[rs]?) "
    r"(?:vorhanden|dabei|enthalten)",
    rf"nicht (?:{_DE_DEGREE} ){{0,2}}(?:aus )?{_DE_WORD}",
)

_JA_LETTER = "[々ァ-ヺー一-鿿a-z0-9]"
# Kana inside a noun, as in 取っ手, can't be a particle.
_JA_NOUN = rf"{_JA_LETTER}{{1,16}}+(?:[っちりきしけめみびれえ]{{1,2}}{_JA_LETTER}{{0,8}}+)?"
_JA_NOT = "(?:[な無](?:い|く|かっ|し|さ)|ありません|ございません)"
_JA_WITH = "(?:付い|つい|付属し|入っ|備わっ)て(?:い?な(?:い|く|かっ)|い?ません|おらず|おりません)"
_JAPANESE = re.compile(
    rf"(?<!{_JA_LETTER})(?:{_JA_NOUN}[もやと]){{0,3}}{_JA_NOUN}"
    rf"(?:(?:[がはもの]|では|じゃ)(?:全く|まったく|全然|一切|あまり|ほとんど)?(?:{_JA_NOT}|{_JA_WITH})"
    rf"|[ぁ-ゖ]{{0,2}}(?<![でたの])くは?{_JA_NOT}|なし|(?<=無)し)"
    # Vanishing, a second negation, or "isn't it?".
    r"(?!な[るりっ]|[はも]な|わけ|訳|こと[はも]な|ですか|か[。?？])"
)

# To deny one of these is to praise what stands beside it: "no zipper problems".
_TROUBLE = re.compile(
    r"\b(?:issue|trouble|complaint|doubt|question|wonder|regret|worr|concern|flaw|defect)"
    r"|problem|zweifel|wunder\b|mängel|mangel|beanstand|ärger|schwierigkeit"
    r"|問題|文句|不満|申し分|間違い|心配|不具合|支障|トラブル"
)
_CAPITALIZED = re.compile(r"(?<=\s)[A-ZÄÖÜ]\w*+(?![\w-]| (?:oder|noch) )")
_PATTERNS = {"en": _ENGLISH, "de": _GERMAN, "ja": _JAPANESE}


def find_denials(text: str, language: str | None = None) -> list[Span]:
    """The spans of a text that deny something, sorted. They may overlap."""
    # A text in one of our languages may hold the others. In any other, "no" is another word.
    if language is not None and language not in _PATTERNS:
        return []
    readable = Readable(text)
    return sorted(readable.stored_span(*span) for span in _denials(readable.text))


def _denials(text: str) -> Iterator[Span]:
    folded = fold(text)
    for pattern in _PATTERNS.values():
        for match in pattern.finditer(folded):
            start, end = match.span()
            if pattern is _GERMAN and (noun := _CAPITALIZED.search(text, start + 1, match.end())):
                end = noun.end()
            if not _TROUBLE.search(folded, start, end):
                yield start, end
