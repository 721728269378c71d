"""The builder that recognises each file's corpus from its content."""

from .builder import CorpusBuilder
from .cbt import Cbt
from .chinese_cloze import Cft, Cmrc2017
from .cmrc2018 import Cmrc2018
from .cnn import Cnn
from .columns import plain_name
from .converted import Converted
from .coqa import Coqa
from .custom import TEXTS, Custom
from .marco import Marco, MarcoRanking
from .mrqa import Mrqa
from .narrativeqa import NarrativeQa
from .newsqa import NewsQa
from .quac import Quac
from .source import Source
from .squad import Squad, Squad2

# In the order in which they are asked: the special cases of a layout come before the layout.
_IN_ORDER: tuple[type[CorpusBuilder], ...] = (
    *(Coqa, Mrqa, Quac, Cmrc2018, Squad2, Squad, Marco, MarcoRanking, NarrativeQa, NewsQa),
    *(Cbt, Cnn, Cmrc2017, Cft, Custom),
)
BUILDERS = {builder.corpus: builder for builder in _IN_ORDER}
# Their metrics need turns or passages. Any other corpus's metric can score any file.
_NEED_OWN_LAYOUT = (Coqa, MarcoRanking)


class AutoCorpus(CorpusBuilder):
    def reader_for(self, source: Source) -> type[CorpusBuilder]:
        source.memo[TEXTS] = self.label == TEXTS
        # In a list of files, `columns` is meant for those that have such columns.
        if {*map(plain_name, source.columns.values())} & {*map(plain_name, source.first)}:
            return Custom.confirm(source)
        if Converted.recognises(source):
            return Converted
        asked = BUILDERS.get(self.label or "", Custom)
        if asked in _NEED_OWN_LAYOUT:
            return asked.confirm(source)
        candidates = _IN_ORDER if asked is Custom else (asked, *_IN_ORDER)
        return next(builder for builder in candidates if builder.recognises(source))
