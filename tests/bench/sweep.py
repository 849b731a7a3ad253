"""The bundled sweep, beside its trials run one by one."""

import tempfile
from pathlib import Path

from harness import ROOT, command, sets, smart
from measure import header, measure, row


def main(work: Path) -> None:
    run = smart("example", work)["run"]
    smart("fetch")

    def sweep(out: str) -> list[object]:
        changes = sets(f"runs={run}", f"out={work / out}")
        return ["sweep", ROOT / "configs/sweep.toml", "--job", "lammps", *changes]

    whole = measure(command(*sweep("whole")))
    smart(*sweep("apart"), "--step", "dataset")
    names = sorted(folder.name for folder in work.glob("whole/sweep/trials/*"))
    apart = [measure(command(*sweep("apart"), "--trial", name)) for name in names]
    seconds = sum(cost.seconds for cost in apart)
    header("The bundled sweep", "Seconds", "Peak MB", "")
    row("Its trials one by one", f"{seconds:.0f}", f"{max(it.megabytes for it in apart):.0f}", "")
    remark = f"{seconds / whole.seconds:.2f}× faster"
    row("The sweep", f"{whole.seconds:.0f}", f"{whole.megabytes:.0f}", remark)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
