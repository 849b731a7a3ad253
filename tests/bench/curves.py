"""How the plain graph branch learns on df72-bursty, beside the same layers in PyTorch."""

import argparse
import json
import subprocess
from pathlib import Path

from measure import codes, peer
from networks import trained
from results import Results, metrics, publish

JOB = ("df72-bursty", 0)
EPOCHS = [1, 2, 4, 6, 8]


def in_pytorch(results: Results, *flags: str) -> list[str]:
    path = results.out / f"graph_torch{''.join(flags)}.json"
    if not path.exists():
        command = peer("graph_torch.py", codes() / JOB[0], *flags)
        path.write_bytes(subprocess.check_output(list(map(str, command))))
    scores = json.loads(path.read_text())
    return cells([validation for validation, _ in scores], min(scores)[1])


def cells(validation: list[float], test: float) -> list[str]:
    curve = [f"{validation[epoch - 1]:.2f}" if epoch <= len(validation) else "" for epoch in EPOCHS]
    return [*curve, f"{min(validation):.2f}", f"{test:.2f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    results = Results(parser.parse_args().out)
    ours = metrics(trained(results, "gnn", "none", JOB))
    validation = [epoch["validation_mape"] for epoch in ours["epochs"]]
    rows = [
        ["`gnn`, plain", *cells(validation, ours["test"]["gnn_offline"]["mape"])],
        ["PyTorch", *in_pytorch(results)],
    ]
    publish("curves", ["", *(f"Epoch {epoch}" for epoch in EPOCHS), "Best", "Test"], rows)
