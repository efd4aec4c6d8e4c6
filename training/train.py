"""Fit the network on its prior: python -m training.train FOLDER. Run it again to resume."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

from llmpsrl.core.seeds import generator
from llmpsrl.pfn.layers import Tensor
from llmpsrl.pfn.network import MAX_COLUMNS, MAX_ROWS
from llmpsrl.pfn.own import Scale
from training.differentiable import TorchNetwork
from training.prior import QUERIES, Data, draw, log_uniform

SAVE_EVERY = 250
WARM_UP = 200


def batch(step: int) -> Data:
    """Data sets of one shape. Smaller ones come in larger numbers."""
    rng = generator("training", step)
    size, width = rng.random(2)
    low, high = (2, 8) if size < 0.06 else (8, 512) if size < 0.82 else (512, MAX_ROWS + 1)
    rows = int(log_uniform(rng, low, high))
    columns = int(rng.integers(1, 13) if width < 0.85 else log_uniform(rng, 13, MAX_COLUMNS + 1))
    columns *= bool(width > 0.03)
    sets = round(5000 / (rows + 250) / (1 + columns / 50))
    return draw(rng, max(2, sets), rows, columns)


def loss_of(network: TorchNetwork, data: Data) -> Tensor:
    """How unlikely the queries' true means and outcomes are under the predictions."""
    rows = data.x.shape[1] - QUERIES
    x = torch.from_numpy(Scale.of(data.x[:, QUERIES:]).bounded(data.x))
    scale = Scale.of_outcomes(data.y[:, QUERIES:], data.binary)
    y, mean = (torch.from_numpy(scale.apply(part)) for part in (data.y, data.mean))
    memory = network.encode(x[:, QUERIES:], y[:, QUERIES:], torch.from_numpy(data.binary).float())
    fit, tokens, keys = network.decode(memory.blocks, x[:, :QUERIES])
    log_spreads = network.spreads(memory, tokens, keys)
    errors = torch.cat([mean[:, :QUERIES], y[:, :QUERIES]], -1) - fit
    # A floor, or else the few means that can be known exactly would count for most.
    squares = (errors**2 + 2e-4) * torch.exp(-2 * log_spreads)
    # Student's t: with few rows the scale itself is uncertain.
    freedom = min(rows, 30)
    return (log_spreads + (freedom + 1) / 2 * torch.log1p(squares / freedom)).mean()


def train(folder: Path, steps: int, rate: float) -> None:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint = folder / "checkpoint.pt"
    saved = torch.load(checkpoint, weights_only=True) if checkpoint.exists() else {}
    network = TorchNetwork(saved.get("weights", {}))
    loss_of(network, batch(0))
    weights = list(network.weights.values())
    optimiser = torch.optim.AdamW(weights, betas=(0.9, 0.99), weight_decay=0, fused=True)
    if saved:
        optimiser.load_state_dict(saved["optimiser"])
    began, losses = time.process_time() - saved.get("seconds", 0), []
    for step in range(saved.get("step", 0) + 1, steps + 1):
        optimiser.param_groups[0]["lr"] = rate * min(step / WARM_UP, 1 - step / steps)
        optimiser.zero_grad()
        loss = loss_of(network, batch(step))
        loss.backward()
        if torch.nn.utils.clip_grad_norm_(weights, 1).isfinite():
            optimiser.step()
            losses.append(loss.item())
        if step % SAVE_EVERY == 0 or step == steps:
            seconds = time.process_time() - began
            state = {"weights": network.weights, "optimiser": optimiser.state_dict()}
            torch.save({**state, "step": step, "seconds": seconds}, folder / "saving.pt")
            (folder / "saving.pt").replace(checkpoint)
            arrays = {name: weight.detach().numpy() for name, weight in network.weights.items()}
            np.savez(folder / "weights.npz", **arrays)
            print(f"step {step}: loss {np.mean(losses):.4f}, {seconds:.0f} CPU s", flush=True)
            losses.clear()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=26_000)
    parser.add_argument("--rate", type=float, default=1.5e-3)
    train(**vars(parser.parse_args()))
