"""Time and peak memory for one question about a long text, made from a corpus's passages with the answer at its end.

python benchmarks/long_text.py CORPUS_FILE WORDS [MODEL]
"""

import itertools
import resource
import sys
import time

from transformers import pipeline

import hf_mrc

path, count, *model = sys.argv[1:]
words = " ".join(dict.fromkeys(hf_mrc.load_corpus(path)["context"])).split()
text = " ".join(itertools.islice(itertools.cycle(words), int(count))) + ". The lock at Marren is kept by Odile."
ask = pipeline("question-answering", *model)
ask(question="Who?", context="Odile.")
started = time.perf_counter()
result = ask(question="Who keeps the lock at Marren?", context=text)
seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
print(f"{int(count):,} words: {seconds:.1f} s, {peak:.2f} GB, {result}")
