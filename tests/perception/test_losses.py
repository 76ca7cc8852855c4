import numpy as np
import pytest
import torch

from raybody.perception.finder_loss import FinderLoss
from raybody.perception.finder_network import FinderOutputs
from raybody.perception.person_loss import PersonLoss
from raybody.perception.person_network import LargePersonNetwork, SmallPersonNetwork
from raybody.samples.people import plain_crops
from raybody.samples.truth import Frame, TruePerson
from raybody.training.perception_recipes import large_rate_factor, recolour


def test_what_a_sample_does_not_know_costs_nothing():
    unknown = Frame(np.zeros((90, 90, 3), np.uint8), TruePerson(np.array([9.0, 9, 50, 80])))
    batch = {name: torch.tensor(values) for name, values in plain_crops([unknown] * 2).items()}
    network = SmallPersonNetwork()
    loss = PersonLoss()(network(batch["inputs"], batch["measures"]), batch)["loss"]
    loss.backward()
    assert loss == 0 and all(one.grad.abs().max() < 1e-6 for one in network.parameters())


def test_the_finder_is_not_blamed_for_people_where_the_labels_are_unsure():
    def loss(unsure):
        logits = torch.full((1, 8, 8), -12.0)
        logits[0, 5, 5] = 4
        batch = {"boxes": torch.zeros(1, 2, 4), "unsure": torch.tensor([[unsure]])}
        return FinderLoss()(FinderOutputs(logits, torch.full((1, 8, 8, 4), 9.0)), batch)["loss"]

    assert loss([32.0, 32, 64, 64]) < 1e-6 < 0.1 < loss([0.0, 0, 32, 32])


def test_earlier_layers_learn_more_slowly():
    factors = [
        large_rate_factor(name)
        for name, _ in LargePersonNetwork().named_parameters()
        if name.endswith(("patch_embed.proj.bias", "qkv.bias", "head.mix.bias"))
    ]
    assert factors == sorted(set(factors)) and factors[-2] == pytest.approx(1)


def test_recolouring_keeps_the_grey_beyond_the_photo():
    pictures = torch.full((64, 2, 1, 3), 118, dtype=torch.uint8)
    pictures[:, 0] = torch.tensor([200, 90, 30], dtype=torch.uint8)
    changed = recolour(pictures)
    assert (changed[:, 1] == 118).all() and len(changed[:, 0].unique(dim=0)) > 50
