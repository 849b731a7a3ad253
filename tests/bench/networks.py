"""Every network, plain and on the ridge, on the seven reference jobs, for docs/accuracy.md."""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean

from harness import sets
from results import SEVEN, Job, Results, metrics, publish

KINDS = ["smart", "gnn", "llm", "lstm", "dcrnn"]
STARTS = {"none": "plain", "ridge": "on the ridge"}
BASELINES = {"ridge": "`ridge`", "mean": "MEAN", "last": "LAST"}


def trained(results: Results, kind: str, start: str, job: Job) -> Path:
    train = ["train", results.dataset, "--run", job[0], "--job", job[1], "--threads", 1]
    changes = sets(f"model.kind={kind}", f"model.start={start}")
    return results.folder(f"networks/{kind}-{start}/{job[0]}-{job[1]}", *train, *changes)


def main(results: Results) -> None:
    # Trainings of one thread each use the cores better than one training on all of them.
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        futures = {
            (kind, start): [pool.submit(trained, results, kind, start, job) for job in SEVEN]
            for start in STARTS
            for kind in KINDS
        }

    def errors(kind: str, start: str, predictor: str) -> list[float]:
        scores = [metrics(future.result())["test"] for future in futures[kind, start]]
        return [score[predictor]["mape"] for score in scores]

    mean = geometric_mean(errors("smart", "ridge", "mean"))

    def row(label: str, tuned: list[float], untuned: list[float] | None = None) -> list[str]:
        overall = geometric_mean(tuned)
        cells = [f"{error:.2f}" for error in (*tuned, overall, overall / mean)]
        return [label, *cells, f"{geometric_mean(untuned):.2f}" if untuned else ""]

    rows = []
    for start, words in STARTS.items():
        for kind in KINDS:
            both = (errors(kind, start, name) for name in (kind, f"{kind}_offline"))
            rows.append(row(f"`{kind}`, {words}", *both))
    rows += [row(label, errors("smart", "ridge", name)) for name, label in BASELINES.items()]
    jobs = [f"{run} {job}" for run, job in SEVEN]
    publish("networks", ["", *jobs, "All", "Of MEAN", "All, not tuned"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    main(Results(parser.parse_args().out))
