"""What the recurrent models have to beat, with nothing learnt.

python benchmarks/baselines.py cloze FILE            the commonest option, or else word of two or more characters
python benchmarks/baselines.py sentences FILE        sentences ranked by the IDF of the question's words in them
python benchmarks/baselines.py answers FILE MODEL    how many of people's answers a writer proposes, and the rules
"""

import math
import sys
from collections import Counter

from transformers import pipeline

import hf_mrc
from hf_mrc.metrics import score
from hf_mrc.modeling.labels import normalized_words
from hf_mrc.modeling.proposals import propose_answers
from hf_mrc.modeling.text import WORD
from hf_mrc.modeling.windows import tokenize_documents
from hf_mrc.tasks import examples_for


def cloze(examples):
    def guess(example):
        if not example.get("options"):
            return Counter(word for word in example["context"].split() if len(word) > 1).most_common(1)[0][0]
        counts = Counter(WORD.findall(example["context"].lower()))
        return max(example["options"], key=lambda option: counts[option.lower()])

    return score(examples, [{"answer": guess(example)} for example in examples], interval=True)


def sentences(examples):
    def words_by_sentence(example):
        texts = (example["context"][each["start"] : each["end"]] for each in example["passages"])
        return [set(WORD.findall(text.lower())) for text in texts]

    examples = examples_for("sentences", examples)
    texts = {example["context"]: words_by_sentence(example) for example in examples}
    everything = [words for text in texts.values() for words in text]
    counts = Counter(word for words in everything for word in words)

    def ranked(example):
        asked = set(WORD.findall(example["question"].lower()))
        shared = (asked & words for words in texts[example["context"]])
        scores = [math.fsum(math.log(len(everything) / counts[word]) for word in words) for words in shared]
        return {"answer": "", "passage_scores": scores}

    return score(examples, [*map(ranked, examples)], interval=True)


def answers(examples, model):
    writer, texts = pipeline("question-generation", model), [*dict.fromkeys(each["context"] for each in examples)]
    documents = tokenize_documents(writer.processor.tokenizer, texts)
    ways = {
        "rules": [propose_answers(text, writer.processor.answers_per_sentence) for text in texts],
        model: writer.processor.propose(writer.model, [documents[text] for text in texts]),
    }
    report = {}
    for name, spans in ways.items():
        proposed = {
            text: [normalized_words(text[start:end]) for start, end in each]
            for text, each in zip(texts, spans, strict=True)
        }
        found = sum(
            any(normalized_words(answer["text"]) in proposed[example["context"]] for answer in example["answers"])
            for example in examples
        )
        report[name] = {"recall": 100 * found / len(examples), "per_passage": sum(map(len, spans)) / len(texts)}
    return report


if __name__ == "__main__":
    kind, path, *rest = sys.argv[1:]
    print({"cloze": cloze, "sentences": sentences, "answers": answers}[kind](list(hf_mrc.load_corpus(path)), *rest))
