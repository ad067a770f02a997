"""What is known of each language, by its ISO 639-1 code."""

import re
from functools import lru_cache

# The engine's built-in analyzers and the Snowball stemmers go by the same names.
STEMMERS = {
    **{"ar": "arabic", "bg": "bulgarian", "ca": "catalan", "cs": "czech", "da": "danish"},
    **{"de": "german", "el": "greek", "en": "english", "es": "spanish", "fi": "finnish"},
    **{"fr": "french", "hi": "hindi", "hu": "hungarian", "id": "indonesian", "it": "italian"},
    **{"nl": "dutch", "no": "norwegian", "pt": "portuguese", "ro": "romanian", "ru": "russian"},
    **{"sv": "swedish", "tr": "turkish"},
}

# Words that say nothing of a product. Japanese has its particles marked by fugashi instead.
STOP_WORDS = {
    "en": frozenset(
        re.findall(
            r"\w+",
            """a an and are as at be but by for from has have i if in into is it its my no not of
            on or s that the their there these they this to was were will with""",
        )
    ),
    "de": frozenset(
        re.findall(
            r"\w+",
            """aber als am an auch auf aus bei das dass dem den der des die ein eine einem einen
            einer eines er es für hat ich im in ist mit nicht oder sie sind und vom von war wenn
            wie zu zum zur""",
        )
    ),
}


@lru_cache(maxsize=50_000)
def stem(word: str, language: str) -> str:
    import snowballstemmer

    if STEMMERS.get(language) not in snowballstemmer.algorithms():
        return word
    # A stemmer keeps state, so threads can't share one.
    return str(snowballstemmer.stemmer(STEMMERS[language]).stemWord(word))
