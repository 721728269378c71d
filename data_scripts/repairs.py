"""A tally of what had to be mended or left out while reading."""

from collections import Counter, defaultdict

_IDS_SHOWN = 3


class Repairs:
    def __init__(self) -> None:
        self.counts = Counter[str]()
        self.ids = defaultdict[str, list[str]](list)

    def note(self, kind: str, example_id: object) -> None:
        self.counts[kind] += 1
        ids = self.ids[kind]
        if len(ids) < _IDS_SHOWN and str(example_id) not in ids:
            ids.append(str(example_id))

    def __str__(self) -> str:
        return "; ".join(f"{kind}: {count:,} (in {', '.join(self.ids[kind])})" for kind, count in self.counts.items())
