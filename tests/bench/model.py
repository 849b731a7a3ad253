"""Training and prediction beside PyTorch, with 12 layers of GPT-2 and a history of 8."""

import json
import os
import statistics
import tempfile
from pathlib import Path

import codes_run
from harness import command, sets, smart
from measure import codes, header, measure, peer, row

PAPER = sets("model.llm_layers=12", "model.t_in_llm=8", "online.every=0", "train.epochs=1")


def shortened(run: Path, out: Path, iterations: int) -> Path:
    """The run with only its first iterations, which cost what later ones do."""
    out.mkdir()
    for path in run.iterdir():
        if path.name != "iteration-logs":
            (out / path.name).symlink_to(path)
    lines = b"".join(map(codes_run.read_bytes, (run / "iteration-logs").iterdir())).splitlines(True)
    kept = (line for line in lines if int(line.split()[1]) < iterations)
    (out / "iteration-logs").write_bytes(b"".join(kept))
    return out


def compare(work: Path) -> None:
    threads = len(os.sched_getaffinity(0))
    small, large = codes() / "df72-bursty", codes() / "df1056-rand"
    settings = [*PAPER, *sets("train.device=cpu")]

    def window_seconds(iterations: int, *args: object, processes: int = 1) -> float:
        run, dataset = work / f"run{iterations}", work / f"dataset{iterations}"
        smart(
            "dataset", run if run.exists() else shortened(small, run, iterations), "--out", dataset
        )
        train = ["train", dataset, "--out", work / "model", "--overwrite", *settings, *args]
        (epoch,) = smart(*train, processes=processes)["epochs"]
        return float(epoch["seconds"] / epoch["windows"])

    def torch(run: Path, *args: object) -> tuple[dict[str, float], float]:
        cost = measure(peer("smart_torch.py", run, "--threads", threads, *args))
        return json.loads(cost.output), cost.megabytes

    header("Work", "PyTorch, s", "smart, s", "")
    theirs = torch(small)[0]["train_step_s"]
    # These lengths give whole batches: 69 has 32 training windows, 42 has 16, and 229 has 128.
    for name, ours in [
        ("`each`", window_seconds(69, *sets("model.rank_groups=each"))),
        ("`auto`", window_seconds(229)),
    ]:
        row(
            f"Training example, 36 ranks, {name}",
            f"{theirs:.2f}",
            f"{ours:.3f}",
            f"{theirs / ours:.1f}× faster",
        )
    for groups, iterations in ("each", 42), ("auto", 229):
        options = ["--threads", "1", *sets(f"model.rank_groups={groups}")]
        one, two = (window_seconds(iterations, *options, processes=count) for count in (1, 2))
        remark = f"{one / two:.2f}× faster than one, at {one:.3f}"
        row(f"Two processes of one thread, `{groups}`", "", f"{two:.3f}", remark)

    times, megabytes = torch(large, "--predict-only", "--repeats", 1)
    for groups in "auto", "each":
        options = sets(f"model.rank_groups={groups}", "train.device=cpu")
        predict = command("predict", work / "model", large, "--json", *options)
        costs = [measure(predict) for _ in range(3 if groups == "auto" else 1)]
        ours = statistics.median(json.loads(cost.output)["seconds"] for cost in costs)
        remark = f"{times['predict_s'] / ours:.0f}× faster"
        remark += f"; {costs[0].megabytes:.0f} MB against {megabytes:.0f}"
        remark += f"; {costs[0].seconds:.1f} s for the whole command"
        row(
            f"Prediction, 512 ranks, `{groups}`", f"{times['predict_s']:.1f}", f"{ours:.2f}", remark
        )


def without_a_network(work: Path) -> None:
    header("`auto`", "Seconds", "Peak MB")
    smart("dataset", codes() / "example", "--out", work / "example")
    for job in "lammps", "milc":
        options = ["--job", job, "--out", work / job, *sets("model.kind=auto")]
        cost = measure(command("train", work / "example", *options))
        row(
            f"Training and scoring {job} of `example`",
            f"{cost.seconds:.1f}",
            f"{cost.megabytes:.0f}",
        )
    predict = command("predict", work / "milc", codes() / "df1056-rand", "--json")
    costs = [measure(predict) for _ in range(5)]
    forecast = statistics.median(json.loads(cost.output)["seconds"] for cost in costs)
    row("A forecast for 512 ranks", f"{forecast:.5f}", "")
    whole = statistics.median(cost.seconds for cost in costs)
    row("The whole of `predict`, with its fits", f"{whole:.2f}", f"{costs[0].megabytes:.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        without_a_network(Path(folder))
        compare(Path(folder))
