"""Phrases of a text that a question could ask for, found by rule: names, dates, amounts and noun phrases."""

from collections.abc import Iterable, Iterator

import regex

from .labels import Span
from .text import SENTENCE, WORD

FUNCTION_WORDS = frozenset(
    """a about above according across after again against all almost along already also although always am among an and
    another any are around as at be became because become been before behind being below between beyond both but by can
    could despite did do does down during each either even ever every few for from had has have having he her here hers
    him his how however i if in including inside instead into is it its just later like made make many me might more
    most much must my near neither never no nor not now of off often on once only onto or other others our out outside
    over per rather said same several shall she should since so some sometimes still such than that the their them
    themselves then there therefore these they this those though through throughout thus to today together too toward
    towards under unless unlike until up upon very via was we were what when where whereas whether which while who whom
    whose why will with within without would yet you your""".split()  # noqa: SIM905
)

_MONTH = "(?:January|February|March|April|May|June|July|August|September|October|November|December)"
_NUMBER = r"\d+(?:[.,:/–-]\d+)*"
_SPELT = "(?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:twenty|thirty|forty|fifty)(?:-\\w+)?)"
_UNIT = (
    r"(?:percent|per cent|degrees|euros|dollars|pounds|(?:kilo|centi|milli)?met(?:re|er)s|miles|feet|inches|tons|tonnes"
    r"|km|kg|cm|mm|m|BCE?|AD|seconds|minutes|hours|days|weeks|months|years|centuries|century)"
)
_FUNCTION = rf"(?i:{'|'.join(sorted(FUNCTION_WORDS))})\b(?!-)"
_PROPER = rf"(?:(?:\p{{Lu}}\.)+(?= )|(?:Mrs?|Ms|Dr|St)\.|(?!{_FUNCTION})\p{{Lu}}[\p{{L}}\p{{M}}\d]*(?:[-'’&]\w\w+)*)"
_CONTENT = rf"(?!{_FUNCTION})\p{{L}}[\p{{L}}\p{{M}}]+(?:-\w+)*\b"

_DATE = regex.compile(
    rf"\b(?:\d\d? )?{_MONTH}(?: \d\d?\b)?(?:,? \d{{4}})?(?<=\d.*)\b|\d{{4}}年(?:\d\d?月)?(?:\d\d?日)?"
)
_AMOUNT = regex.compile(
    rf"(?<![\w.,\[-])(?:\p{{Sc}}?{_NUMBER}(?:st|nd|rd|th|s)?|{_SPELT})(?: (?:hundred|thousand|[mb]illion))?"
    rf"(?:%| {_UNIT}\b)?(?![\w\]-])|(?<=\p{{Han}}){_NUMBER}[万亿]?(?:%|公里|米|年|岁|元|人|个)?"
)
_NAME = regex.compile(rf"(?<![\w'’-]){_PROPER}(?: (?:(?:of the|of|de|da|van|von|la) )?{_PROPER}){{0,5}}")
_TITLE = regex.compile(r'(?<=(?<!\S)"|[“《「])\w[^"“”《》「」\n]{1,50}?(?=[,.]?["”》」])')
# A phrase counts only if a function word or a mark closes it, and a past participle is left off its end.
_PHRASE = regex.compile(
    rf"(?<=\b(?i:the|an?|its|their|his|her|of|by|with|for|from|in|on|into|as|called) ){_CONTENT}(?: {_CONTENT}){{0,2}}?"
    rf"(?= {_FUNCTION}| \w+ed\b| ?[^\w\s'’-]|\s*$)|(?<=[是为于在由有])\p{{Han}}{{2,12}}(?=[，。；、])"
)
_ANY_WORD = regex.compile(rf"\b(?!{_FUNCTION})[\p{{L}}\p{{M}}]{{3,20}}\b")
_LONGEST_SENTENCE = 400


def propose_answers(text: str, per_sentence: int) -> list[Span]:
    """In order, up to `per_sentence` phrases of each sentence. One that was not proposed before is preferred."""
    common = {word for word in WORD.findall(text) if word.islower()}
    proposed: set[str] = set()
    spans = []
    for start, end in stretches(text):
        candidates = apart(_candidates(text, start, end, common))
        chosen = sorted(candidates, key=lambda span: text[slice(*span)] in proposed)[:per_sentence]
        proposed.update(text[slice(*span)] for span in chosen)
        spans += sorted(chosen)
    return spans


def apart(spans: Iterable[Span]) -> list[Span]:
    """The spans that overlap no earlier one."""
    kept: list[Span] = []
    for start, end in spans:
        if not any(start < other[1] and other[0] < end for other in kept):
            kept.append((start, end))
    return kept


def stretches(text: str) -> Iterator[Span]:
    """The sentences. One as long as a list or a table counts as several."""
    for sentence in SENTENCE.finditer(text):
        start, end = sentence.span()
        while end - start > _LONGEST_SENTENCE:
            space = text.rfind(" ", start + _LONGEST_SENTENCE // 2, start + _LONGEST_SENTENCE)
            yield start, (start := space if space > 0 else start + _LONGEST_SENTENCE)
        yield start, end


def _candidates(text: str, start: int, end: int, common: set[str]) -> list[Span]:
    """The best first. They may overlap."""
    sentence = text[start:end]
    names = [*_NAME.finditer(sentence)]
    # Any word has a capital at the start of a sentence.
    doubtful = [name for name in names if name.start() <= 1 and " " not in name[0]]
    matches = [
        *_DATE.finditer(sentence),
        *_TITLE.finditer(sentence),
        *sorted(
            [*_AMOUNT.finditer(sentence), *(name for name in names if name not in doubtful)], key=regex.Match.start
        ),
        *sorted(_PHRASE.finditer(sentence), key=lambda phrase: -phrase[0].count(" ")),
        *(name for name in doubtful if name[0].lower() not in common and not name[0].endswith(("ly", "ing", "ed"))),
    ]
    return [(start + each.start(), start + each.end()) for each in matches or [*_ANY_WORD.finditer(sentence)][-1:]]
