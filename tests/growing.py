"""Writing a run's files piece by piece, while `smart watch` follows."""

import json
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from harness import start


class Watcher:
    def __init__(self, run: Path, *args: object) -> None:
        self.process = start("watch", run, "--json", "--every", 0.005, *args)
        self.lines: queue.Queue[str] = queue.Queue()
        self.updates: list[Any] = []
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()

    def read(self) -> None:
        for line in self.process.stdout or ():
            self.lines.put(line)

    def until(self, condition: Callable[[Any], object] = lambda _: True) -> Any:
        """The next update that meets the condition."""
        while True:
            self.updates.append(json.loads(self.lines.get(timeout=120)))
            if condition(self.updates[-1]):
                return self.updates[-1]

    def end(self) -> tuple[int, str]:
        """Its exit status and its log, once it has ended by itself."""
        status = self.process.wait(timeout=120)
        self.reader.join()
        while not self.lines.empty():
            self.until()
        return status, "".join(self.process.stderr or ())


@contextmanager
def watching(run: Path, *args: object) -> Iterator[Watcher]:
    watcher = Watcher(run, *args)
    try:
        yield watcher
    finally:
        watcher.process.kill()
        watcher.process.wait()


def edges(size: int, pieces: int, seed: int) -> list[int]:
    """Where each of so many pieces of a file ends. They are uneven, but none is nearly empty."""
    shares = np.random.default_rng(seed).uniform(0.5, 1.5, pieces).cumsum()
    return [*(size * shares[:-1] / shares[-1]).astype(int), size]


def rewrite(path: Path, offset: int, content: bytes) -> None:
    """Makes `content` all that follows `offset`."""
    with path.open("r+b" if path.exists() else "wb") as file:
        if offset < file.seek(0, 2):
            file.truncate(offset)
        file.seek(offset)
        file.write(content)
