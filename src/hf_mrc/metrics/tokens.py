"""How each corpus cuts an answer into tokens."""

import importlib
import re
import unicodedata
import warnings
from functools import cache
from types import ModuleType
from typing import Any

from hf_mrc.modeling.text import normalized_words

_CMRC_DELETED = str.maketrans("", "", "-:_*^/\\~`+=，。：？！“”；’《》·、「」（）－～『』")
_CMRC_RUN = re.compile("([\u4e00-\u9fa5])|([^\u4e00-\u9fa5]+)")

# Kana and Han, which are written without spaces.
_UNSPACED = "\u3041-\u3096\u30a1-\u30fa\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
_CHARACTER_OR_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")


@cache
def library(name: str) -> ModuleType:
    """Import a slow library on first use, undoing the warning filters that it installs."""
    with warnings.catch_warnings():
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            raise ImportError(f"This metric needs {error.name}: install hf_mrc with the extra `metrics`.") from None


def treebank_words(text: str) -> list[str]:
    # `preserve_line` skips sentence splitting, whose model NLTK would have to download.
    return library("nltk").word_tokenize(text, preserve_line=True)


def cmrc_text(text: str) -> str:
    return text.lower().strip().translate(_CMRC_DELETED)


def cmrc_tokens(text: str) -> list[str]:
    """Each Chinese character, and the words between them."""
    runs = _CMRC_RUN.findall(cmrc_text(text))
    return [token for character, other in runs for token in ([character] if character else treebank_words(other))]


def is_unspaced(text: str) -> bool:
    return _UNSPACED_CHARACTER.search(text) is not None


def custom_tokens(text: str, *, unspaced: bool) -> list[str]:
    """SQuAD's words, or single characters in unspaced scripts. An answer such as "A" or "+" keeps its token."""
    if unspaced:
        tokens = _CHARACTER_OR_WORD.findall(unicodedata.normalize("NFKC", text).lower())
    else:
        tokens = normalized_words(text)
    return tokens or re.findall(r"\w+", text.lower()) or text.split()


@cache
def _spacy_tokenizer() -> Any:
    return library("spacy").blank("en").tokenizer


def marco_text(text: str) -> str:
    """A run of blanks leaves an empty token, which the official ROUGE-L counts."""
    return " ".join(token.text.strip().lower() for token in _spacy_tokenizer()(text))


def narrativeqa_text(text: str) -> str:
    return " ".join(treebank_words(text.lower())).removesuffix(" .")
