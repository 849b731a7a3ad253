"""One-step MAPE of an online blend of a ridge regression and two tree models on a CODES run.

usage: stacked.py OUT RUN_DIR...      writes OUT/errors.parquet, for `smart table`
Iteration t is forecast when the last rank ends t - 1, from marks and samples up to that moment.
Validation is 60 to 80 % of the iterations, and test the rest. All jobs have the same settings.
A co-runner's last mark is taken to be known as its last when it comes, as from a scheduler.
Unlike baselines.py, this refits as the run goes on, through the test span too.
"""

import sys
import time
from pathlib import Path

import numpy as np
import scores
from codes_run import Job, Shape, read_jobs, read_samples, read_shape
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor

HISTORY = 12
REFIT = 8
SHORT_PERIODS = range(2, 17)
LONG_PERIODS = range(17, 129)
STEP = 0.3  # a change of log level, at the co-runners' end, that starts a new regime
OTHER_REGIME = 0.05  # weight of the iterations before it
HALF_LIFE = 64  # of the errors that weigh the members
SHARPNESS = 5
RANK_WINDOW = 64

Groups = dict[str, np.ndarray]  # each [iteration, feature]


def regimes(job: Job, others: list[Job]) -> np.ndarray:
    """[iteration]: where its regime began, as far as is known before it runs."""
    level = np.log(job.duration_ns.mean(axis=1))
    first = np.zeros(len(level), int)
    if others:
        alone = 1 + np.searchsorted(job.end_ns.max(axis=1), max(o.end_ns.max() for o in others))
        for t in range(alone + 1, len(level)):
            if abs(np.median(level[alone:t]) - np.median(level[:alone])) > STEP:
                first[t] = alone
    return first


def lagged(series: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """[iteration, lag], NaN before the start."""
    at = np.arange(len(series))[:, None] - lags
    return np.where(at >= 0, series[np.maximum(at, 0)], np.nan)


def seasons(off: np.ndarray, periods: range, cycles: int) -> np.ndarray:
    """[period, iteration]: the median of the same place in earlier cycles."""
    result = np.full((len(periods), len(off)), np.nan)
    for row, period in zip(result, periods):
        past = np.sort(lagged(off, period * np.arange(1, cycles + 1))[period:], axis=1)
        at, last = np.arange(len(past)), np.isfinite(past).sum(axis=1) - 1
        row[period:] = (past[at, last // 2] + past[at, (last + 1) // 2]) / 2
    return result


def best_season(candidates: np.ndarray, off: np.ndarray, known: int) -> np.ndarray:
    """[iteration, 2]: the candidate that has explained most so far, and whether it is a spike."""
    gain = np.nansum(off[:known] ** 2 - (off - candidates)[:, :known] ** 2, axis=1)
    best = candidates[np.argmax(gain / (np.isfinite(candidates[:, :known]).sum(axis=1) + 30))]
    return np.stack([best, np.clip(10 * best - 1, 0, 1)], axis=1)


def phases(job: Job, other: Job) -> np.ndarray:
    """[iteration, feature]: how far a co-runner is into its iteration. Zero once it has ended."""
    now = np.r_[0.0, job.end_ns.max(axis=1)[:-1]]
    ends = np.r_[0.0, other.end_ns.max(axis=1)]
    done = np.asarray(np.searchsorted(ends, now, side="right")) - 1
    phase = (now - ends[done]) * done / np.maximum(ends[done], 1)
    angles = 2 * np.pi * np.outer(np.minimum(phase, 1), (1, 2, 3))
    return np.c_[phase, np.sin(angles), np.cos(angles)] * (done < len(other.end_ns))[:, None]


def ports(job: Job, shape: Shape, times: np.ndarray, values: np.ndarray) -> Groups:
    """Counters of local, global, the job's own and other terminal ports, averaged by kind."""
    slot = np.arange(values.shape[1]) % shape.radix
    kind = np.digitize(slot, [shape.routers_per_group - 1, shape.radix - shape.terminal_ports])
    kind[shape.port_of(job.nodes)] = 3
    means = np.hstack([values[:, kind == k].mean(axis=1) for k in np.unique(kind)])
    means = np.vstack([np.zeros_like(means[:1]), means])
    starts = np.r_[0.0, job.end_ns.max(axis=1)[:-1]]
    newest = np.asarray(np.searchsorted(times, starts, side="right"))
    windows = [means[min(a + 1, b) : b + 1].mean(axis=0) for a, b in zip(np.r_[0, newest], newest)]
    return {"window": np.array(windows), "latest": means[newest]}


def ridge(groups: list[np.ndarray], y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Fit the first len(y) rows with Huber's loss, and forecast all rows.

    Each group of features has its own penalty, from MacKay's evidence updates.
    """
    x = np.nan_to_num(np.hstack(groups))
    x = np.c_[(x - x[: len(y)].mean(0)) / (x[: len(y)].std(0) + 1e-9), np.ones(len(x))]
    group = np.repeat(np.arange(len(groups)), [g.shape[1] for g in groups])
    past, penalty, robust = x[: len(y)], np.full(len(groups), 100.0), weight
    for _ in range(12):
        inverse = np.linalg.inv((past.T * robust) @ past + np.diag(np.r_[penalty[group], 1e-6]))
        slopes = inverse @ (past.T @ (robust * y))
        error = np.abs(y - past @ slopes)
        robust = weight / np.maximum(error / np.average(error, weights=weight), 1)
        used = np.bincount(group, 1 - penalty[group] * inverse.diagonal()[:-1])
        noise = robust @ error**2 / max(weight.sum() - used.sum(), 1)
        penalty = np.clip(noise * used / (np.bincount(group, slopes[:-1] ** 2) + 1e-18), 0.1, 1e6)
    return np.clip(x @ slopes, y.min(), y.max())


def trees(groups: list[np.ndarray], y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Fits this regime alone, since scikit-learn is slow to bin weighted rows."""
    x, rows = np.nan_to_num(np.hstack(groups)), np.flatnonzero(weight == 1)
    model = HistGradientBoostingRegressor(
        loss="absolute_error", max_depth=3, min_samples_leaf=8, max_iter=60, max_bins=32
    )
    return model.fit(x[rows], y[rows]).predict(x)


def forest(groups: list[np.ndarray], y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    x = np.nan_to_num(np.hstack(groups))
    model = ExtraTreesRegressor(60, min_samples_leaf=3, max_features=0.33, random_state=0)
    model.fit(x[: len(y)], y, sample_weight=weight)
    return np.median([tree.predict(x) for tree in model.estimators_], axis=0)


MEMBERS = {"ridge": ridge, "trees": trees, "forest": forest}


def leads(job: Job) -> np.ndarray:
    """[iteration, rank]: how much earlier than the mean rank this one ended the last iteration."""
    ends = np.vstack([np.zeros_like(job.end_ns[:1]), job.end_ns[:-1]])
    return ends.mean(axis=1, keepdims=True) - ends


def history(off: np.ndarray, known: int) -> Groups:
    """Features of `off`, the job's log level less the median of its regime."""
    past = np.nan_to_num(lagged(off, np.arange(1, HISTORY + 1)))
    return {
        "recent": np.c_[past[:, :2], np.median(past[:, :3], axis=1), np.median(past, axis=1)],
        "lags": past[:, 2:],
        "season": best_season(seasons(off, SHORT_PERIODS, 5), off, known),
        "season last": best_season(seasons(off, SHORT_PERIODS, 1), off, known),
        "season long": best_season(seasons(off, LONG_PERIODS, 5), off, known),
    }


def levels(job: Job, first: np.ndarray, given: Groups, span: range) -> np.ndarray:
    """[member, iteration of span]: forecasts of the mean duration over the ranks."""
    level = np.log(job.duration_ns.mean(axis=1))
    result = []
    for t in span:
        if (t - span.start) % REFIT == 0 or first[t] != first[t - 1] or t - first[t] < REFIT:
            centre = np.median(level[first[t] : t])
            off = level - centre
            if first[t]:
                off[: first[t]] -= np.median(off[: first[t]])
            groups = [g[1 : t + REFIT] for g in (history(off, t) | given).values()]
            weight = np.where(np.arange(1, t) < first[t], OTHER_REGIME, 1.0)
            fits = np.array([member(groups, off[1:t], weight) for member in MEMBERS.values()])
        result.append(np.exp(centre + fits[:, t - 1]))  # iteration 0 has no row
    return np.array(result).T


def offsets(job: Job, span: range) -> np.ndarray:
    """[iteration of span, rank]: a rank that is further ahead than usual will wait longer."""
    lead, duration = leads(job), job.duration_ns
    extra = duration - duration.mean(axis=1, keepdims=True)
    result = []
    for t in span:
        past = slice(max(t - RANK_WINDOW, 1), t)
        usual = np.median(lead[past], axis=0)
        x = lead[past] - usual
        result.append((lead[t] - usual) * np.sum(x * extra[past]) / (np.sum(x**2) + 1e-9))
    return np.array(result)


def blend(members: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Weigh [member, iteration, rank] by each member's errors before the iteration."""
    errors = np.mean(np.abs(members - truth) / truth, axis=2)
    result, loss = np.zeros_like(truth), np.full(len(members), 0.1)
    for t in range(len(truth)):
        weight = (loss.min() / loss) ** SHARPNESS
        result[t] = weight @ members[:, t] / weight.sum()
        loss = 0.5 ** (1 / HALF_LIFE) * loss + errors[:, t]
    return result


def forecasts(job: Job, others: list[Job], network: Groups, span: range) -> dict[str, np.ndarray]:
    """Durations [iteration of span, rank] by each member and by the blend."""
    given = {"leads": leads(job)} | {f"phase {n}": phases(job, o) for n, o in enumerate(others)}
    members = levels(job, regimes(job, others), given | network, span)[..., None]
    members = members + offsets(job, span)
    return dict(zip(MEMBERS, members)) | {"blend": blend(members, job.duration_ns[span])}


def main(out: Path, runs: list[Path]) -> None:
    tables = []
    for run in runs:
        jobs = read_jobs(run)
        samples = read_samples(run) if (run / "stats-output").exists() else None
        for number, job in jobs.items():
            count = len(job.end_ns)
            if count < 64:
                continue
            others = [other for other in jobs.values() if other is not job]
            network = ports(job, read_shape(run), *samples) if samples else {}
            span, test = range(int(0.6 * count), count), range(int(0.8 * count), count)
            start = time.perf_counter()
            predicted = forecasts(job, others, network, span)["blend"][-len(test) :]
            each = (time.perf_counter() - start) / len(span)
            actual = job.duration_ns[test]
            tables.append(scores.errors(run.name, number, test, predicted, actual, each))
    scores.write(out, "stacked.py", True, tables)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(run) for run in sys.argv[2:]])
