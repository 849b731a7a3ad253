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
    header("The bundled sweep", "Seconds", "Peak MB", "")
    row("The sweep", f"{whole.seconds:.0f}", f"{whole.megabytes:.0f}", "")
    names = sorted(folder.name for folder in work.glob("whole/sweep/trials/*"))
    for cores, options in ("all cores", []), ("one thread", ["--threads", 1]):
        words = [*sweep(cores), *options]
        smart(*words, "--step", "dataset")
        apart = [measure(command(*words, "--trial", name)) for name in names]
        seconds, megabytes = sum(it.seconds for it in apart), max(it.megabytes for it in apart)
        remark = f"The sweep is {seconds / whole.seconds:.2f}× faster"
        row(f"Its trials one by one, on {cores}", f"{seconds:.0f}", f"{megabytes:.0f}", remark)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
