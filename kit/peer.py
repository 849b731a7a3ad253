"""Every kind of network in ordinary PyTorch, at the sizes that `smart check-device` times.

It needs PyTorch alone: GPT-2 is twelve layers of its shape with random weights. After each
result it rewrites its JSON file, so it may be cut off.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

FEATURES, JOB_FEATURES, WINDOWS, HISTORY, PATCH = 69, 160, 2, 8, 2
WIDTH, HEADS, HIDDEN = 128, 8, 64
LLM_WIDTH, LLM_LAYERS, VOCABULARY, PROTOTYPES, PROMPT_TOKENS = 768, 12, 50257, 1000, 35
# Routers, their links and terminals, and ranks, on 72 nodes and on 1,056.
SMALL, LARGE = (36, 5, 2, 36), (264, 11, 4, 512)


@dataclass
class Batch:
    ports: Tensor  # [window, step, port, feature]
    history: Tensor  # [window, rank, step]
    features: Tensor  # [window, feature]
    edges: Tensor  # [port, port], normalised
    rank_ports: Tensor


def random_batch(windows: int, routers: int, links: int, terminals: int, ranks: int) -> Batch:
    radix = links + terminals
    ports = torch.arange(routers * radix).view(routers, radix)
    edges = torch.block_diag(*[torch.ones(radix, radix)] * routers)
    near, far = ports[:, :links].flatten()[torch.randperm(routers * links)].view(2, -1)
    edges[near, far] = edges[far, near] = 1
    return Batch(
        ports=torch.randn(windows, WINDOWS, routers * radix, FEATURES),
        history=torch.randn(windows, ranks, HISTORY),
        features=torch.randn(windows, JOB_FEATURES),
        edges=(edges / edges.sum(1, keepdim=True)).to_sparse(),
        rank_ports=ports[:, links:].flatten()[torch.randperm(routers * terminals)[:ranks]],
    )


def propagate(edges: Tensor, values: Tensor) -> Tensor:
    """Along the last axis but one."""
    by_port = values.movedim(-2, 0)
    return torch.sparse.mm(edges, by_port.flatten(1)).view(by_port.shape).movedim(0, -2)


# A branch gives [window, rank, width].


class Graph(nn.Module):
    width = WIDTH

    def __init__(self) -> None:
        super().__init__()
        self.gcn = nn.ModuleList([nn.Linear(FEATURES, WIDTH), nn.Linear(WIDTH, WIDTH)])
        self.temporal = nn.Transformer(WIDTH, HEADS, 2, 2, 4 * WIDTH, 0.0, batch_first=True)

    def forward(self, batch: Batch) -> Tensor:
        nodes = batch.ports
        for layer in self.gcn:
            nodes = propagate(batch.edges, layer(nodes)).relu()
        sequences = nodes[:, :, batch.rank_ports].transpose(1, 2).flatten(0, 1)
        return self.temporal(sequences, sequences[:, -1:]).view(len(nodes), -1, WIDTH)


class Language(nn.Module):
    width = WIDTH

    def __init__(self) -> None:
        super().__init__()
        layer = nn.TransformerEncoderLayer(
            LLM_WIDTH, 12, 4 * LLM_WIDTH, 0.0, "gelu", batch_first=True, norm_first=True
        )
        self.llm = nn.TransformerEncoder(layer, LLM_LAYERS, enable_nested_tensor=False)
        self.llm.requires_grad_(False)
        self.words = nn.Embedding(VOCABULARY, LLM_WIDTH).requires_grad_(False)
        self.choose = nn.Linear(VOCABULARY, PROTOTYPES)
        self.prototypes: Tensor | None = None
        self.patch = nn.Linear(PATCH, WIDTH)
        self.reprogram = nn.MultiheadAttention(WIDTH, HEADS, kdim=LLM_WIDTH, vdim=LLM_WIDTH)
        self.widen = nn.Linear(WIDTH, LLM_WIDTH)
        self.narrow = nn.Linear((HISTORY - PATCH + 1) * LLM_WIDTH, WIDTH)

    def forward(self, batch: Batch) -> Tensor:
        if self.training or self.prototypes is None:
            self.prototypes = self.choose(self.words.weight.T).T
        patches = self.patch(batch.history.flatten(0, 1).unfold(1, PATCH, 1))
        words = self.prototypes
        mixed, _ = self.reprogram(patches.flatten(0, 1), words, words, need_weights=False)
        prompts = self.words(
            torch.randint(VOCABULARY, (len(patches), PROMPT_TOKENS), device=words.device)
        )
        tokens = torch.cat([prompts, self.widen(mixed.view_as(patches))], 1)
        mask = nn.Transformer.generate_square_subsequent_mask(tokens.shape[1], tokens.device)
        states = self.llm(tokens, mask, is_causal=True)[:, PROMPT_TOKENS:]
        return self.narrow(states.flatten(1)).view(len(batch.history), -1, WIDTH)


class Dcrnn(nn.Module):
    width = HIDDEN

    def __init__(self) -> None:
        super().__init__()
        self.gates = nn.Linear(3 * (FEATURES + HIDDEN), 2 * HIDDEN)
        self.candidate = nn.Linear(3 * (FEATURES + HIDDEN), HIDDEN)

    def forward(self, batch: Batch) -> Tensor:
        def diffuse(*parts: Tensor) -> Tensor:
            unmoved = torch.cat(parts, -1)
            once = propagate(batch.edges, unmoved)
            return torch.cat([unmoved, once, propagate(batch.edges, once)], -1)

        state = batch.ports.new_zeros(len(batch.ports), len(batch.edges), HIDDEN)
        for nodes in batch.ports.unbind(1):
            reset, update = self.gates(diffuse(nodes, state)).sigmoid().chunk(2, -1)
            state = self.candidate(diffuse(nodes, reset * state)).tanh().lerp(state, update)
        return state[:, batch.rank_ports]


class Lstm(nn.Module):
    width = HIDDEN

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(1, HIDDEN, batch_first=True)

    def forward(self, batch: Batch) -> Tensor:
        states, _ = self.lstm(batch.history.reshape(-1, HISTORY, 1))
        return states[:, -1].view(len(batch.history), -1, HIDDEN)


class Mlp(nn.Module):
    width = HIDDEN

    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(JOB_FEATURES, HIDDEN), nn.Linear(HIDDEN, HIDDEN)

    def forward(self, batch: Batch) -> Tensor:
        hidden = self.first(batch.features).relu()
        return (hidden + self.second(hidden).relu())[:, None].expand(-1, batch.history.shape[1], -1)


KINDS: dict[str, list[type[Graph | Language | Dcrnn | Lstm | Mlp]]] = {
    "smart": [Graph, Language],
    "gnn": [Graph],
    "dcrnn": [Dcrnn],
    "lstm": [Lstm],
    "mlp": [Mlp],
    "llm": [Language],
}


class Network(nn.Module):
    def __init__(self, kind: str) -> None:
        super().__init__()
        self.branches = nn.ModuleList(branch() for branch in KINDS[kind])
        self.head = nn.Linear(sum(branch.width for branch in KINDS[kind]), 1)

    def forward(self, batch: Batch) -> Tensor:
        return self.head(torch.cat([branch(batch) for branch in self.branches], -1))


def seconds(work: Callable[[], object], warm_ups: int) -> float | None:
    """The median of a second's calls; none if the memory does not suffice."""
    times: list[float] = []
    try:
        for _ in range(warm_ups):
            work()
        while len(times) < 21 and sum(times) < 1:
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
    except torch.cuda.OutOfMemoryError:
        return None
    return statistics.median_high(times)


def measure(kind: str, device: str) -> dict[str, float | None]:
    """The inputs are on the device already, which `smart`'s are not."""
    windows, warm_ups = (16, 2) if device == "cuda" else (2, 0)
    with torch.device(device):
        network = Network(kind)
        forecast = random_batch(1, *LARGE)
    optimiser = torch.optim.AdamW([p for p in network.parameters() if p.requires_grad], 1e-5)

    def window_seconds(size: tuple[int, int, int, int], windows: int) -> float | None:
        """With as many of the windows in a step as the memory holds."""
        with torch.device(device):
            batch = random_batch(windows, *size)

        def step() -> float:
            optimiser.zero_grad()
            loss = network(batch).expm1().abs().mean()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 5.0)
            optimiser.step()
            return loss.item()

        if per_step := seconds(step, warm_ups):
            return per_step / windows
        return window_seconds(size, windows // 2) if windows > 1 else None

    timings = {"window_seconds": window_seconds(SMALL, windows), "large_window_seconds": None}
    if device == "cuda" or Language not in KINDS[kind]:
        timings["large_window_seconds"] = window_seconds(LARGE, windows)
    with torch.inference_mode():
        network.eval()
        return timings | {"forecast_seconds": seconds(lambda: network(forecast).cpu(), warm_ups)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cuda", "cpu"])
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    # As `smart` multiplies on a GPU.
    torch.backends.cuda.matmul.allow_tf32 = True

    timings = {}
    for kind in KINDS:
        timings[kind] = measure(kind, args.device)
        args.out.write_text(json.dumps({"version": torch.__version__, "timings": timings}))


if __name__ == "__main__":
    main()
