import numpy as np
import pytest

from llmpsrl.pfn.own import Scale, load_network
from training.prior import QUERIES, draw


def test_the_prior_has_both_kinds_of_outcome_around_their_means():
    data = draw(np.random.default_rng(0), 100, 200, 5)
    binary, noise = data.binary.ravel(), (data.y - data.mean)[..., 0]
    assert 10 < binary.sum() < 40
    assert set(data.y[binary].ravel()) == {0, 1}
    assert abs(noise[binary].mean()) < 0.02
    assert abs(noise[~binary].mean()) < 0.03


@pytest.mark.neural
@pytest.mark.parametrize(("rows", "columns"), [(2, 0), (30, 3), (300, 20)])
def test_the_numpy_and_torch_networks_agree(rows, columns):
    import torch

    from training.differentiable import TorchNetwork

    data = draw(np.random.default_rng(1), 6, rows, columns)
    x = Scale.of(data.x[:, QUERIES:]).bounded(data.x)
    y = Scale.of_outcomes(data.y[:, QUERIES:], data.binary).apply(data.y[:, QUERIES:])

    def outputs(network, cast):
        memory = network.encode(cast(x[:, QUERIES:]), cast(y), cast(data.binary.astype("float32")))
        mean, tokens, keys = network.decode(memory.blocks, cast(x[:, :QUERIES]))
        return np.asarray(network.join(mean, network.spreads(memory, tokens, keys)))

    weights = {name: torch.from_numpy(array) for name, array in load_network().weights.items()}
    expected = outputs(TorchNetwork(weights), torch.from_numpy)
    assert outputs(load_network(), np.asarray) == pytest.approx(expected, abs=0.02)


@pytest.mark.neural
def test_interrupted_training_ends_with_the_same_weights(tmp_path, monkeypatch):
    from training import train

    monkeypatch.setattr(train, "SAVE_EVERY", 2)
    train.train(tmp_path / "whole", 5, 0.01)
    batch = train.batch

    def interrupted(step):
        if step == 4:
            raise KeyboardInterrupt
        return batch(step)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(train, "batch", interrupted)
        train.train(tmp_path / "broken", 5, 0.01)
    midway = dict(np.load(tmp_path / "broken/weights.npz"))
    train.train(tmp_path / "broken", 5, 0.01)
    whole, resumed = (
        dict(np.load(tmp_path / name / "weights.npz")) for name in ("whole", "broken")
    )
    assert whole.keys() == load_network().weights.keys()
    assert all(np.allclose(whole[name], resumed[name], atol=1e-7) for name in whole)
    assert not np.allclose(whole["row"], midway["row"], atol=1e-7)
