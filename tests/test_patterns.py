"""`smart patterns`: real runs, generated mixtures, the inputs and the guide."""

import shutil
import subprocess
from xml.etree import ElementTree

import mixtures
import numpy as np
import pytest
import simulated as sim
from harness import OPEN_MPIRUN, attempt, refusal, sets, smart
from mixtures import is_right, matrix, mixture, world, write_edges

STENCIL = {
    "kind": "stencil",
    "dims": [4, 6],
    "periodic": [True, False],
    "groups": world(24),
    "volumes": [[900] * 3],
}
BROADCAST = {"kind": "broadcast", "root": 5, "groups": world(24), "volumes": [[70] * 3]}
PROGRAM = """#include <mpi.h>
static char out[4000], in[4000];
int main(void) {
  int rank;
  MPI_Init(0, 0);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Sendrecv(out, 4000, MPI_CHAR, (rank + 2) % 6, 0, in, 4000, MPI_CHAR, (rank + 4) % 6, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Reduce(out, in, 100, MPI_INT, MPI_SUM, 3, MPI_COMM_WORLD);
  return MPI_Finalize();
}"""


def brief(result, *keys):
    return [tuple(pattern[key] for key in keys) for pattern in result["patterns"]]


@pytest.mark.parametrize(
    ("name", "dims", "periodic", "p2p", "collective"),
    [
        ("2d-6x5", [6, 5], True, 6888840, 654066),
        ("droplet-4x3x2", [4, 3, 2], True, 22715352, 447120),
        ("periodic-4x4x4", [4, 4, 4], True, 132024128, 3092607),
        ("walls-4x3x3", [4, 3, 3], False, 39975168, 981120),
    ],
)
def test_lammps_is_one_uneven_stencil_and_small_collectives(
    data, name, dims, periodic, p2p, collective
):
    result = smart("patterns", data / f"communication/lammps-{name}")
    stencil, *others = result["patterns"]
    assert (stencil["kind"], stencil["dims"], stencil["periodic"]) == (
        "stencil",
        dims,
        [periodic] * len(dims),
    )
    assert {(pattern["kind"], pattern["root"]) for pattern in others} == {
        ("all_to_all", None),
        ("broadcast", 0),
        ("reduce", 0),
    }
    assert result["explained"] > 0.98 and stencil["spread"] > 0.1
    assert result["bytes"] == pytest.approx(p2p + collective, rel=1e-3)


def test_overlapping_patterns_and_sub_communicators_are_told_apart(data):
    result = smart("patterns", data / "communication/mixed-4x6")
    halves = {"count": 2, "size": 12, "stride": 1}
    assert brief(result, "kind", "dims", "root", "groups", "bytes") == [
        ("sweep", [4, 6], 0, world(24), 38 * 40960),
        ("stencil", [3, 4], None, halves, 96 * 15360),
        ("broadcast", None, 5, world(24), 23 * 20480),
        ("all_to_all", None, None, halves, 24 * 11 * 640),
        ("reduce", None, 17, world(24), 23 * 5120),
        ("all_to_all", None, None, world(24), 24 * 460),
    ]
    assert result["explained"] == 1 and result["patterns"][1]["periodic"] == [True, True]


def test_the_documented_flags_record_a_program(tmp_path):
    subprocess.run(
        ["mpicc", "-x", "c", "-o", tmp_path / "ring", "-"], input=PROGRAM.encode(), check=True
    )

    def recorded(level):
        flags = f"--mca pml_monitoring_enable {level} --mca pml_monitoring_enable_output 3"
        flags += " --mca pml_monitoring_filename comm"
        subprocess.run(
            [*OPEN_MPIRUN, "-np", "6", *flags.split(), "./ring"], cwd=tmp_path, check=True
        )
        return smart("patterns", tmp_path)

    assert brief(recorded(2), "kind", "offset", "root", "bytes") == [
        ("shift", 2, None, 24000),
        ("reduce", None, 3, 2000),
    ]
    assert recorded(1)["bytes"] == 26000


def test_mixtures_with_noise_are_taken_apart(tmp_path):
    right = 0
    for seed in range(60):
        ranks = (18, 32, 50, 63)[seed % 4]
        truth, volumes = mixture(seed, ranks)
        found = smart("patterns", write_edges(tmp_path / "e.csv", volumes))["patterns"]
        right += is_right(found, truth, ranks)
    assert right >= 57


@pytest.mark.parametrize("background", [0, 30])
def test_volumes_that_differ_by_pair_are_one_pattern_with_a_spread(tmp_path, background):
    random = np.random.default_rng(0)
    grid = STENCIL | {"dims": [4, 5, 3], "periodic": [True, False, True], "groups": world(60)}
    volumes = matrix([grid], 60) * random.uniform(0.6, 1.4, (60, 60))
    volumes += matrix([BROADCAST | {"groups": world(60), "volumes": [[3000] * 3]}], 60)
    result = smart(
        "patterns",
        write_edges(tmp_path / "e.csv", volumes + random.uniform(0, background, (60, 60))),
    )
    assert brief(result, "kind", "dims", "periodic", "root") == [
        ("stencil", [4, 5, 3], [True, False, True], None),
        ("broadcast", None, None, 5),
    ]
    assert result["patterns"][0]["spread"] == pytest.approx(0.8 / 12**0.5, rel=0.15)


@pytest.mark.parametrize(("low", "density"), [(0, 1), (500, 1), (1, 0.5), (1, 0.1), (999, 0.3)])
def test_a_random_matrix_stays_unexplained(tmp_path, low, density):
    random = np.random.default_rng(1)
    volumes = random.integers(low, 1000, (48, 48)) * (random.random((48, 48)) < density)
    np.savetxt(tmp_path / "m.csv", volumes, "%d", ",")
    assert smart("patterns", tmp_path / "m.csv")["patterns"] == []
    assert "100.0 % of the bytes are unexplained" in attempt("patterns", tmp_path / "m.csv").stdout


def test_a_matrix_and_an_edge_list_read_alike_however_they_were_saved(tmp_path):
    volumes = matrix([STENCIL, BROADCAST], 24).astype(int)
    rows = [",".join(map(str, row)) for row in volumes]
    numbers, edges = ",".join(map(str, range(24))), write_edges(tmp_path / "t", volumes).read_text()
    labelled = [f"{rank},{row}" for rank, row in enumerate(rows)]
    forms = [
        "\n".join(rows),
        "\ufeffBytes sent\r\n\r\n" + "\r\n".join(rows).replace(",", ";") + "\r\n;;;\r\n",
        "\n".join([numbers, *rows]),
        "\n".join([f",{numbers}", *labelled]),
        "\n".join([f",{numbers}", *labelled]).replace(",", "\t"),
        "\n".join(
            ["from/to," + ",".join(f"r{n}" for n in range(24)), *(f"r{row}" for row in labelled)]
        ),
        edges,
        edges.upper().replace(",", "\t"),
        edges.split("\n", 1)[1].replace(",", " "),
    ]
    for text in forms:
        (tmp_path / "t").write_text(text)
        result = smart("patterns", tmp_path / "t")
        assert result["ranks"] == 24 and is_right(result["patterns"], [STENCIL, BROADCAST], 24), (
            text
        )


def test_edges_of_a_collective_kind_are_held_by_communicator(tmp_path):
    rows = [f"{a},{b},8,1,allreduce" for a in (1, 2, 4) for b in (1, 2, 4) if a != b]
    rows += [f"{a},3,10,2,MPI_Reduce" for a in (0, 1, 2, 4)] + ["0,1,999,1,internal"]
    (tmp_path / "e").write_text("\n".join(["src,dst,bytes,count,kind", *rows]))
    assert brief(smart("patterns", tmp_path / "e"), "kind", "root", "members", "bytes") == [
        ("all_to_all", None, [1, 2, 4], 48),
        ("reduce", 3, None, 40),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,1,2\n3,0,5\n", "t: has 2 rows of 3 values, but a matrix must be square"),
        ("100,700,300\n" * 8, "t: has 8 rows of 3 values"),
        ("a,b,c,d\n0,1,1,9\n1,2,1,9\n2,0,1,9\n", "t:1: the columns are unknown"),
        ("0;12.000\n5;0\n", "t:1: between semicolons"),
        ("0,1\n3,0\n4,4\n5,5\n", "t: has 4 rows of 2 values"),
        ("0,1,2\n3,0\n4,4,0\n", "t:2: the row has 2 values"),
        ("0,1\n-3,0\n", "t:2: to rank 0, the volume is -3, and a volume cannot be negative"),
        ("0,1,1\n3,0,x\n1,1,0\n", 't:2: to rank 2, the volume is "x"'),
        ("source,destination,bytes\n0,1,-5\n", "t:2: bytes is -5"),
        ("source,destination,bytes\n0,99999999,5\n", "t:2: destination is 99999999"),
        ("source,destination,bytes,kind\n0,1,5,gossip\n", 't:2: kind is "gossip"'),
        ("source,destination\n0,1\n", "t:1: the header has no column `bytes`"),
        ("source,destination,bytes\n", "t: has no edges"),
        ("", "t: is neither"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(tmp_path, text, cause):
    (tmp_path / "t").write_text(text)
    assert cause in refusal("patterns", tmp_path / "t")


@pytest.mark.parametrize("rank", [7, 23])
def test_a_missing_or_cut_file_of_a_rank_is_refused(example, run, rank):
    path = shutil.copytree(example.parent / "communication", run) / f"comm.{rank}.prof"
    path.write_text(path.read_text()[:26])
    assert f"comm.{rank}.prof:2: " in refusal("patterns", run)
    path.write_text("# POINT TO POINT\n")
    assert f"comm.{rank}.prof: lists no communicator" in refusal("patterns", run)
    path.unlink()
    assert f"comm.{rank}.prof, the file of rank {rank}, is missing" in refusal("patterns", run)


def test_the_guide_names_each_pattern_of_a_mixture_and_is_cached(tmp_path, out):
    truth = [
        STENCIL,
        BROADCAST,
        {"kind": "reduce", "root": 9, "groups": world(24), "volumes": [[300] * 3]},
    ]
    volumes = matrix(truth, 24) + mixtures.noise(np.random.default_rng(0), 24, truth)
    edges, env = write_edges(tmp_path / "e", volumes), {"XDG_CACHE_HOME": str(tmp_path)}
    first, second = (attempt("patterns", edges, "--guide", "on", env=env) for _ in range(2))
    assert "training the guide" in first.stderr and (second.stdout, second.stderr) == (
        first.stdout,
        "",
    )
    result = smart("patterns", edges, "--guide", "on", "--tree", "--out", out, env=env)
    likely = {
        guess["kind"]: guess["scale"] for guess in result["guide"] if guess["probability"] > 0.5
    }
    assert likely == pytest.approx({"stencil": 900, "broadcast": 70, "reduce": 300}, rel=0.7)
    assert (
        is_right(result["patterns"], truth, 24)
        and sum(node["chosen"] for node in result["tree"]) == 4
    )
    assert result["nodes"] < smart("patterns", edges, "--guide", "off")["nodes"]
    texts = [
        own.text.strip() for own in ElementTree.parse(out / "patterns.svg").findall(".//{*}text")
    ]
    assert {"all traffic", "broadcast from rank 5", "unexplained"} <= set(texts)


def test_a_jobs_communication_enters_the_prompt_and_the_results(gpt2, tmp_path):
    write_edges(sim.write_run(tmp_path / "run", "none", 50) / "sent.txt", matrix([STENCIL], 24))
    config, entry = tmp_path / "c.toml", "out = 'out'\n[[runs]]\npath = 'run'\n"
    options = sets("model.kind=llm", "model.llm_layers=1", "train.epochs=2")
    config.write_text(entry)
    before = smart("run", config, *options)["models"][0]["metrics"]
    config.write_text(entry + "communication = { 0 = 'sent.txt' }")
    result = smart("run", config, *options)
    after, words = result["models"][0]["metrics"], "4×6 stencil (periodic in axis 1), 100 %"
    assert (result["dataset"]["version"], after["provenance"]["communication"]) == (2, words)
    assert after["epochs"][1]["train_loss"] != before["epochs"][1]["train_loss"]
    assert words in (tmp_path / "out/report.html").read_text()
    config.write_text(entry + "communication = { 0 = 'absent' }")
    assert "run/absent: no such file" in refusal("run", config, *options)


def found_in(tmp_path, volumes):
    result = smart("patterns", write_edges(tmp_path / "e.csv", volumes))
    return sorted(pattern["kind"] for pattern in result["patterns"]), result["explained"]


@pytest.mark.parametrize("side", [4, 6])
@pytest.mark.parametrize("jitter", [0, 0.1])
def test_the_papers_mixture_survives_noise_on_every_pair(tmp_path, side, jitter):
    ranks, random = side**2, np.random.default_rng(side)
    grid = {"dims": [side] * 2, "periodic": [True] * 2, "root": 0, "groups": world(ranks)}
    volumes = {"stencil": 4096, "broadcast": 2048, "reduce": 1024}
    total = matrix(
        [grid | {"kind": kind, "volumes": [[volume] * 3]} for kind, volume in volumes.items()],
        ranks,
    )
    total = total * random.uniform(1 - jitter, 1 + jitter, total.shape) + random.integers(
        0, 11, total.shape
    )
    assert found_in(tmp_path, total)[0] == sorted(volumes)


@pytest.mark.parametrize("kind", ["all_to_all", "broadcast", "stencil"])
def test_a_low_pair_or_groups_with_their_own_volumes_leave_one_pattern(tmp_path, kind):
    even = matrix([STENCIL | {"kind": kind, "root": 0}], 24)
    jittered = even * np.random.default_rng(0).uniform(0.8, 1.2, even.shape)
    groups = np.kron(np.diag([1, 2, 3, 4]), even)
    even[0, 1] /= 100
    for volumes in even, jittered, groups:
        assert found_in(tmp_path, volumes) == ([kind], pytest.approx(1, abs=0.01))


@pytest.mark.parametrize(
    ("ranks", "levels", "density"), [(64, 3, 1), (64, 10, 1), (12, 1, 0.85), (32, 1, 0.9)]
)
def test_a_random_matrix_of_a_few_volumes_stays_unexplained(tmp_path, ranks, levels, density):
    random, shape = np.random.default_rng(2), (ranks, ranks)
    volumes = 1024 * random.integers(1, levels + 1, shape) * (random.random(shape) < density)
    assert found_in(tmp_path, volumes) == ([], 0)


def test_all_reduces_along_rows_and_columns_are_two_splits(tmp_path):
    pairs = [(a, b) for a in range(20) for b in range(20) if (a // 5 == b // 5) != (a % 5 == b % 5)]
    rows = [f"{a},{b},8,all_reduce" for a, b in pairs]
    (tmp_path / "e").write_text("\n".join(["src,dst,bytes,kind", *rows]))
    found = brief(smart("patterns", tmp_path / "e"), "kind", "groups")
    assert [(kind, groups["size"]) for kind, groups in found] == [
        ("all_to_all", 5),
        ("all_to_all", 4),
    ]


def test_labels_with_a_word_before_the_rank_are_read_in_any_order(tmp_path):
    volumes = matrix([STENCIL], 24).astype(int)
    order = sorted(range(24), key=str)
    rows = [["source", *(f"rank{to}" for to in order)]]
    rows += [[f"rank{rank}", *map(str, volumes[rank, order])] for rank in reversed(order)]
    (tmp_path / "m.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    edges = smart("patterns", write_edges(tmp_path / "e.csv", volumes))
    assert smart("patterns", tmp_path / "m.csv")["patterns"] == edges["patterns"]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("source,1,2\n2,8,\n3,8,8\n4,8,\n", "labels start at 1"),
        ("".join(f"{row},{row // 2},{row % 5},64\n" for row in range(12)), "counts the rows"),
    ],
)
def test_a_doubtful_numbering_gets_a_warning(tmp_path, text, note):
    (tmp_path / "m.csv").write_text(text)
    assert note in attempt("patterns", tmp_path / "m.csv").stderr
