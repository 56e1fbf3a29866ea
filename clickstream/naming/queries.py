"""The words of a search query."""

import html
import re
import unicodedata
from urllib.parse import unquote

_ENCODING_LAYERS = 3  # a query is encoded again by each redirect or log that it passes through
_ENTITY = re.compile(r"&#?\w{1,10};")
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_APOSTROPHES = dict.fromkeys(map(ord, "'`\u2018\u2019\u02bc\u00b4"))


def query_words(text: str) -> list[str]:
    """Split a query into words that do not depend on case, spacing, punctuation or encoding.

    >>> query_words("Men's  RED+shoes"), query_words("men%E2%80%99s%20red%2520shoes!")
    (['mens', 'red', 'shoes'], ['mens', 'red', 'shoes'])
    """
    text = _decoded(text).translate(_APOSTROPHES)
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return "".join(map(_within_word, folded)).split()


def _decoded(text: str) -> str:
    for _ in range(_ENCODING_LAYERS):
        try:
            text = unquote(text, errors="strict")
        except UnicodeDecodeError:  # "50%deal" was never encoded
            break
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _within_word(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf":  # soft hyphens and other invisible marks that come with pasted text
        return ""
    return character if category[0] in "LMN" or category == "So" else " "
