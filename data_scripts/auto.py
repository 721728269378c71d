"""The builder that recognises each file's corpus from its content."""

from .builder import CorpusBuilder
from .coqa import Coqa
from .mrqa import Mrqa
from .source import Source
from .squad import Squad, Squad2

BUILDERS: dict[str, type[CorpusBuilder]] = {builder.corpus: builder for builder in (Coqa, Mrqa, Squad2, Squad)}


class AutoCorpus(CorpusBuilder):
    def reader_for(self, source: Source) -> type[CorpusBuilder]:
        return next(builder for builder in BUILDERS.values() if builder.recognises(source))
