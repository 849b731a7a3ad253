"""The reference runs as a dataset, and results on it. Those in `out` already are used again."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from harness import ROOT, smart
from measure import codes

RUNS = "df72-rand df72-cont df72-bursty example df1056-rand mfnetsim/rand-par".split()
SEVEN = [("df72-rand", 0), ("df72-rand", 1), ("df72-cont", 0), ("df72-cont", 1)]
SEVEN += [("df72-bursty", 0), ("example", 0), ("example", 1)]
PAGE = ROOT / "docs/accuracy.md"

Job = tuple[str, int]


class Results:
    def __init__(self, out: Path) -> None:
        self.out, self.dataset = out.resolve(), out.resolve() / "dataset"
        self.runs = [codes() / name for name in RUNS]
        smart("dataset", *self.runs, "--out", self.dataset)

    def folder(self, name: str, *args: object) -> Path:
        """What a command that trains or scores has written."""
        if not (self.out / name / "metrics.json").exists():
            smart(*args, "--out", self.out / name)
        return self.out / name


def metrics(folder: Path) -> Any:
    return json.loads((folder / "metrics.json").read_text())


def publish(name: str, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Prints a table, and puts it below the line `<!-- name -->` of the manual."""
    lines = ["| " + " | ".join(map(str, cells)) + " |\n" for cells in (header, *rows)]
    table = "".join([lines[0], "|---" * len(header) + "|\n", *lines[1:]])
    print(table, flush=True)
    mark = f"<!-- {name} -->\n"
    page, count = re.subn(rf"{mark}(\|.*\n)*", lambda _: mark + table, PAGE.read_text())
    assert count == 1, f"{PAGE} has no line {mark}"
    PAGE.write_text(page)
