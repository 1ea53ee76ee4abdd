"""Tokens and their hashes, the slow and obvious way that docs/reference/model-files.md describes."""

import re
import unicodedata
from itertools import pairwise

from hypothesis import strategies as st

from mistakebound.data.case import caseless

GOLDEN = 0x9E3779B97F4A7C15
UNSPACED = (
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u1950-\u1aaf\u1b00-\u1b7f\u2e80-\ua4cf\ua980-\ua9ff\uaa60-\uaadf"
    "\uf900-\ufaff\U00020000-\U0003ffff]"
)
_texts = st.text("aB1 '’,!:;-()#.\0ßΐάİ\u0131\u0307é好の。किดี$👍\ufe0f\U00020000") | st.text(
    st.characters(codec="utf-8"), max_size=8
)
CELLS = st.lists(_texts.map(lambda text: unicodedata.normalize("NFKC", text)), min_size=1, max_size=5)


def fnv(text):
    value = 0xCBF29CE484222325
    for character in text:
        value = (value ^ ord(character)) * 0x100000001B3 % 2**64
    return value


def bucket(value, bits=18):
    return (value ^ value >> 32) * GOLDEN % 2**64 >> 64 - bits


def folded(cell, words_format):
    if words_format < 3:
        return cell.casefold().replace("’", "'")
    return "".join(map(caseless, cell)).replace("’", "'").replace("\u0307", "")


def format_1_words(cell):
    kept = "".join(c if c == "'" or unicodedata.category(c)[0] in "LMN" else " " for c in folded(cell, 1))
    return re.findall(r"[^ ']+(?:'[^ ']+)*", re.sub("([\u3040-\u9fff])", r" \1 ", kept))


def words(cell, alone="S", words_format=3):
    """`alone` has the groups of characters that are words by themselves."""
    if words_format == 1:
        return format_1_words(cell)

    def role(character):
        group = unicodedata.category(character)[0]
        if character == "'" or (character in ":;-()." and "P" not in alone):
            return character
        if group in alone or "\U0001f000" <= character <= "\U0001faff":
            return "A"
        if character in "#%&*@§‰" and words_format == 3:
            return "A"
        return "A" if group in "LN" and re.match(UNSPACED, character) else group.replace("N", "L")

    text = re.sub("[\ufe00-\ufe0f]", "", folded(cell, words_format))
    signs = r"[:;]-?[()]"
    if words_format == 3:
        signs += r"|(?<=[LM])-(?![LM])|(?<![LM])[-.](?=[LM])"
    found = re.finditer(rf"(?:A|{signs})M*|[LM](?:[LM]|'(?=L))*", "".join(map(role, text)))
    return [text[word.start() : word.end()] for word in found]


def ngrams(cell, words_format=3):
    padded = [f" {word} " for word in folded(cell, words_format).split()]
    return [word[at : at + n] for word in padded for n in range(2, 6) for at in range(len(word) - n + 1)]


def with_pairs(column, found):
    hashes = [fnv(f"{column}\0{word}") for word in found]
    return hashes + [first * GOLDEN % 2**64 ^ second for first, second in pairwise(hashes)]
