"""The HTML pages, as headless Chromium shows them without a network."""

import re
import shutil
from xml.etree import ElementTree

import interference
import pytest
import simulated as sim
import traces
from conftest import lacking
from harness import refusal, sets, smart
from playwright.sync_api import sync_playwright

FLAGS = "gpu quic background-networking component-update sync".split()
EVIL = "<img src=x onerror=alert(1)></svg><b>"


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        lacking("install chromium")
    with sync_playwright() as playwright:
        args = [f"--disable-{flag}" for flag in FLAGS]
        yield playwright.chromium.launch(executable_path=path, args=args)


@pytest.fixture
def show(browser):
    """Opens a page, and checks afterwards that it asked for nothing and logged nothing."""
    page, events = browser.new_page(offline=True, viewport={"width": 1366, "height": 768}), []
    page.on("request", lambda request: request.url.endswith(".html") or events.append(request.url))
    page.on("console", lambda message: events.append(message.text))

    def opened(path):
        page.goto(f"file://{path}")
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    yield opened
    assert events == []


def test_the_report_leads_with_the_answer_and_can_be_rebuilt_elsewhere(show, tmp_path):
    changes = sets("model.kind=gnn", "train.epochs=2", "model.horizon=2")
    result = smart("run", smart("example", tmp_path)["config"], *changes)
    page = show(result["report"])
    for model, answer in zip(result["models"], page.locator(".answer").all(), strict=True):
        test = {name: score["mape"] for name, score in model["metrics"]["test"].items()}
        assert f"forecast to within {test['gnn']:.2f} % on average" in answer.inner_text()
        assert f"better than repeating the last time ({test['last']:.2f} %)" in answer.inner_text()
        assert answer.bounding_box()["y"] < 200
    contents = page.locator("a[href^='#']").all()
    assert len(contents) > 10 and contents[0].bounding_box()["y"] < 768
    assert all(page.locator(link.get_attribute("href")).count() == 1 for link in contents)
    names = [link.get_attribute("download") for link in page.get_by_text("Save as SVG").all()]
    assert len(set(names)) == len(names) > 10
    text = page.text_content("body")
    for words in (
        "iteration time (ms)",
        "90 % interval",
        "by rank",
        "by horizon",
        "epoch",
        "version 1",
        "When it was slow, and why",
        "Hottest links",
    ):
        assert words in text
    assert text.count("The network of example over time") == 2

    before = (tmp_path / "results/report.html").read_text()
    moved = (tmp_path / "results").rename(tmp_path / "moved")
    (moved / "report.html").unlink()
    assert smart("report", moved)["report"] == str(moved / "report.html")
    assert (moved / "report.html").read_text() == before
    shutil.rmtree(moved / "dataset")
    alone = show(smart("report", moved / "models/job-1")["report"]).inner_text("body")
    assert "The dataset was not found" in alone and "job 1 (lammps)" in alone
    assert "no results here" in refusal("report", tmp_path / "example")


def test_the_report_on_1056_nodes_is_under_5_mb(show, codes, out, tmp_path):
    (tmp_path / "c.toml").write_text(f"out = 'out'\nruns = [{{ path = '{codes}/df1056-rand' }}]")
    smart("run", tmp_path / "c.toml", *sets("model.kind=ridge", "model.t_in_llm=1"))
    assert show(out / "report.html").locator("h2[id]").count() == 2
    assert (out / "report.html").stat().st_size < 5e6


def test_names_and_warnings_stay_text(show, run, out, tmp_path):
    with open(sim.write_run(run, iterations=50) / "iteration-logs", "a") as marks:
        marks.write("ITERATION 50 no")
    entry = f"{{ path = 'run', name = '{EVIL}', workloads = {{ 0 = '{EVIL}' }} }}"
    (tmp_path / "c.toml").write_text(f"out = 'out'\nruns = [{entry}]")
    (warning,) = smart("run", tmp_path / "c.toml", *sets("model.kind=ridge"))["dataset"]["runs"][0][
        "warnings"
    ]
    page = show(out / "report.html")
    assert page.inner_text("h2[id]") == f"job 0 ({EVIL}) of {EVIL}"
    assert warning in page.locator("li").all_inner_texts()
    assert page.locator("b").count() == 0


def test_a_sweeps_report_has_the_leaderboard_and_a_heat_map_for_each_t_in_gnn(
    show, run, out, tmp_path
):
    sim.write_run(run, iterations=60)
    (tmp_path / "c.toml").write_text("out = 'out'\nruns = [{ path = 'run' }]")
    grid = sets("model.t_in_gnn=1,2", "model.t_in_llm=4,8,16", "online.every=4,8")
    result = smart("sweep", tmp_path / "c.toml", *grid, *sets("model.kind=ridge"))
    (out / "sweep/report.html").unlink()
    page = show(smart("report", out)["report"])
    best = f"{result['trials'][0]['validation_mape']:.3f}"
    assert best in page.inner_text("tr.best") and page.locator("h2 ~ table tr").count() == 13
    maps = [re.findall(r"\d+\.\d{3}", text) for text in page.locator("svg").all_text_contents()]
    assert [len(cells) for cells in maps] == [6, 6] and min(sum(maps, []), key=float) == best


def test_the_page_of_an_aggregation_steps_through_its_trade_offs(show, tmp_path, out):
    result = smart("aggregate", traces.cluster(tmp_path / "t.csv"), "--out", out)
    page, blocks = show(out / "aggregate.html"), []
    best = page.inner_text("input:checked + label")
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("input:checked + label") != best == f"p = {result['best_p']:.3f} (best)"
    for step in page.locator("label").all():
        step.click()
        blocks.append(
            int(re.findall(r"Blocks: (\d+)", page.locator("section:visible").inner_text())[0])
        )
    assert len(blocks) == 8 and blocks[0] > blocks[-1] == 1
    assert (out / "aggregate.html").stat().st_size < 1e6


def saved(page, folder):
    """The texts of each figure, as a click on its link saves it."""
    for link in page.get_by_text("Save as SVG").all():
        with page.expect_download() as download:
            link.click()
        download.value.save_as(folder / "figure.svg")
        texts = ElementTree.parse(folder / "figure.svg").findall(".//{*}text")
        yield " ".join(text.text.strip() for text in texts)


def test_an_explanation_has_pictures_with_units_that_can_be_saved(show, run, out, tmp_path):
    planted = interference.write(run, 0, "job")
    (run / "workload.conf").write_text(f"4 {EVIL.replace(' ', '').replace('/', '')}\n" * 5)
    page = show(smart("explain", run, "--job", 0, "--out", out)["page"])
    assert f"The first suspect is job {planted.job} (<img" in page.inner_text("body")
    times, network, machine = saved(page, tmp_path)
    assert "iteration time (ms)" in times and page.locator("b").count() == 0
    assert all(words in network for words in ("GB/s", "global", "local", "terminal", "group 4"))
    assert all(words in machine for words in ("GB/s", "from group", "placement", "1. router"))


def test_a_planted_aggressor_is_marked_on_a_machine_of_1056_nodes(show, run, out, tmp_path):
    planted = interference.write(
        run, 1, "job", sim.Dragonfly(groups=33, size=8, terminals=4, slots=4)
    )
    found = smart("explain", run, "--job", 0, "--out", out)
    link = found["links"][0]
    assert found["jobs"][0]["job"] == planted.job
    assert (link["router"], link["port"]) == (planted.router, planted.port)
    times, _, machine = saved(show(found["page"]), tmp_path)
    assert "slow iteration" in times and f"Suspect links 1. {link['name']}" in machine
    assert "the numbers mark the suspect links" in machine


def test_the_pages_on_1056_nodes_are_small(show, codes, out, tmp_path):
    smart("dataset", codes / "df1056-rand", codes / "df72-bursty", "--out", tmp_path / "data")
    for words in ["compare"], ["explain", "--run", "df1056-rand", "--job", 0]:
        page = show(smart(*words, tmp_path / "data", "--out", out)["page"])
        assert any("% of the time stalled" in figure for figure in saved(page, tmp_path))
        assert (out / f"{words[0]}.html").stat().st_size < 3e6


def test_a_state_has_one_colour_in_every_trace(show, out, tmp_path):
    first = traces.cluster(tmp_path / "a.csv", nodes=2)
    (second := tmp_path / "b.csv").write_text(first.read_text().replace("factorise", "assemble"))
    page = show(smart("compare", first, second, "--out", out)["page"])
    swatches = page.locator("xpath=//*[normalize-space(text())='solve']/preceding-sibling::*[1]")
    fills = [swatch.get_attribute("fill") for swatch in swatches.all()]
    assert fills[0].startswith("#") and fills[0] == fills[1]


def test_each_row_of_a_report_names_its_model(show, example_dataset, out):
    for name, history in ("short", 4), ("long", 8):
        changes = sets("model.kind=ridge", f"model.t_in_llm={history}")
        smart("train", example_dataset, "--job", 1, "--out", out / name, *changes)
    page = show(smart("report", out)["report"])
    names = page.locator("table").first.locator("td:nth-child(2)").all_inner_texts()
    assert names == ["ridge in long", "ridge in short"]
