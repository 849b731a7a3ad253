"""Two trainings with one --out."""

import json

from harness import attempt, sets, smart, start


def race(dataset: object, out: object, rounds: int, env: dict[str, str] | None = None) -> int:
    """How many rounds had a loser. A reader must find a whole model during and after each."""

    def train(history: int) -> list[object]:
        changes = sets("model.kind=ridge", f"model.t_in_llm={history}")
        return ["train", dataset, "--out", out, "--overwrite", "--threads", 1, *changes]

    smart(*train(4), env=env)
    conflicts = 0
    for _ in range(rounds):
        writers = {history: start(*train(history), env=env) for history in (6, 8)}
        during = attempt("info", out, env=env)
        assert during.returncode == 0, during.stderr

        said = {history: writer.communicate()[1] for history, writer in writers.items()}
        winners = [history for history, writer in writers.items() if writer.returncode == 0]
        for history in said.keys() - winners:
            assert writers[history].returncode == 1 and "another writer" in said[history], said
            conflicts += 1
        after = smart("info", out, "--verify", env=env)
        assert after["settings"]["model"]["t_in_llm"] in winners, json.dumps(said)
    return conflicts
