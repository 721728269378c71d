"""One answer from several readers' answers."""

from collections.abc import Sequence

from .modeling.readings import Result


def vote(results: Sequence[Result]) -> Result:
    """The answer that most readers give; among equals, that with the highest scores.

    Its score is the mean over all readers, in which those that gave another answer count as zero.
    """
    ballots: dict[str, list[Result]] = {}
    for result in results:
        ballots.setdefault(result["answer"].casefold(), []).append(result)
    winners = max(ballots.values(), key=lambda ballot: (len(ballot), sum(each["score"] for each in ballot)))
    elected = max(winners, key=lambda result: result["score"]) | {
        "score": sum(result["score"] for result in winners) / len(results)
    }
    if all("no_answer_probability" in result for result in results):
        elected["no_answer_probability"] = sum(result["no_answer_probability"] for result in results) / len(results)
    if "passage_scores" in elected:
        columns = zip(*(result["passage_scores"] for result in results), strict=True)
        elected["passage_scores"] = [sum(column) / len(results) for column in columns]
    return elected
