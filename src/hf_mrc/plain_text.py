"""A text file's content, within the limit on a text's length."""

from typing import TextIO

from .modeling.examples import MAX_CHARACTERS


def read_bounded(file: TextIO, name: object) -> str:
    try:
        text = file.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError as error:
        raise ValueError(f"{name} is not UTF-8 text. Save it as UTF-8.") from error
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"{name} has more than {MAX_CHARACTERS:,} characters, which is the limit.")
    if "\0" in text:
        raise ValueError(f"{name} is not UTF-8 text: it has zero bytes, as UTF-16 and binary files do.")
    return text
