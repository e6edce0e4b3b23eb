import pytest
import torch

from bettilens.experiments.demo_networks import ACTIVATIONS, make_demo_network, train_demo_network


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_plain_network_that_comes_back_has_learned_the_circles(activation):
    state = torch.get_rng_state()
    model, x, y, accuracy = train_demo_network("circles", activation, seed=1)
    assert torch.equal(torch.get_rng_state(), state)

    rebuilt = make_demo_network(2, activation)
    rebuilt.load_state_dict(model.state_dict())
    assert (rebuilt(torch.tensor(x)).argmax(dim=1).numpy() == y).mean() == pytest.approx(accuracy)
    assert accuracy > 0.95


def test_unknown_names():
    with pytest.raises(ValueError, match="no dataset 'circle'; the nearest are 'circles'"):
        train_demo_network("circle", "relu")
    with pytest.raises(ValueError, match="no activation 'ReLU'"):
        train_demo_network("circles", "ReLU")
