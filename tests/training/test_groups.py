"""The agreement loss needs several outfits of one subject side by side in a batch."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from raybody.body.family import BodyFamily
from raybody.datasets.clips import Clip, Recording, Sampling
from raybody.io.storage import FileInfo, open_folder
from raybody.samples.sources import Clips, Mixture
from raybody.samples.truth import ShapeLabel
from raybody.shape.loss import ShapeLoss
from raybody.training.buffers import mixed_batches
from raybody.training.recipes import recipe_for

PLAN = recipe_for("default", "silhouette-cnn", phase=2).plan


class OutfitClip(Clip):
    """Five frames, each of which is its outfit's number."""

    def open(self):
        return Recording(5, lambda wanted: ((index, int(self.outfit)) for index in wanted))


def people(numbers, outfits):
    labels = {str(number): ShapeLabel(np.full(10, number, np.float32)) for number in numbers}
    file = FileInfo("clip", 0, "")
    clips = [OutfitClip(open_folder("."), file, name, o) for name in labels for o in outfits]
    return Clips(clips, BodyFamily.open(None), Sampling(), 5, labels)


def test_with_replay_a_subject_s_outfits_are_drawn_together():
    torch.manual_seed(0)
    source = Mixture(people(range(1, 201), "01"), people(range(-200, 0), "0"), share=0.5)
    frames = [frame for block in range(5) for frame in source.frames((0,), block, pytest.fail)]
    del frames[::7]  # as if nobody had been found in them
    outfits = torch.tensor([frame.image for frame in frames])
    betas = torch.tensor(np.stack([frame.label.betas for frame in frames]))
    chunks = [
        {"inputs": outfits[n : n + 64], "betas": betas[n : n + 64]} for n in range(0, 832, 64)
    ]
    batches = list(mixed_batches(chunks, PLAN, workers=1))
    subjects = torch.cat([batch["betas"][:, 0] for batch in batches]).view(-1, 4)
    worn = torch.cat([batch["inputs"] for batch in batches]).view(-1, 4)
    is_real = subjects[:, 0] > 0
    is_one_subject = (subjects == subjects[:, :1]).all(dim=1)
    has_two_outfits = (worn != worn[:, :1]).any(dim=1)
    assert 0.45 < is_real.float().mean() < 0.55
    assert (is_one_subject & has_two_outfits)[is_real].float().mean() > 0.85


def test_pairing_outfits_leaves_each_clip_once_in_a_pass():
    frames = people(range(5), "012").frames((0,), 0, pytest.fail)
    seen = Counter((frame.label.betas[0], frame.image) for frame in frames)
    assert len(seen) == 15 and set(seen.values()) == {5}


def test_people_with_one_photo_each_still_fill_a_batch_with_different_people():
    torch.manual_seed(0)
    chunks = [{"betas": rows[:, None]} for rows in torch.arange(6400.0).split(64)]
    *_, last = mixed_batches(chunks, replace(PLAN, buffer_size=3200), workers=1)
    assert len(last["betas"].unique()) > 55 and last["betas"].min() >= 3200


def test_the_loss_compares_every_two_views_of_one_subject(body):
    def disagreement(subjects):
        batch = {"betas": torch.tensor(subjects)[:, None].expand(4, 10), "is_true": torch.zeros(4)}
        predicted, loss = (torch.eye(4, 10), torch.zeros(4, 10, 1)), ShapeLoss(body)
        return loss.train()(predicted, batch)["loss"] - loss.eval()(predicted, batch)["loss"]

    assert disagreement([0.0, 1.0, 2.0, 3.0]) == 0
    assert 0 < disagreement([0.0, 1.0, 0.0, 3.0]) < disagreement([0.0, 0.0, 0.0, 0.0])
