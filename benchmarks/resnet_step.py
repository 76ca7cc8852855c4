"""The paper's network, ready to train on a random batch."""

import torch

from raybody.body.model import open_body
from raybody.shape.loss import ShapeLoss
from raybody.shape.resnet import PaperNetwork
from raybody.training.buffers import Batch
from raybody.training.learner import Learner
from raybody.training.recipes import Overrides, recipe_for


def learner_and_batch(device: torch.device, size: int) -> tuple[Learner, Batch]:
    plan = recipe_for("paper", "resnet50", phase=1).planned(1, Overrides(10**6, batch_size=size))
    learner = Learner(PaperNetwork(), ShapeLoss(open_body(), True), plan, device)
    pictures, betas = torch.randint(256, (size, 3, 224, 224)).byte(), torch.randn(size, 10)
    return learner, {"inputs": pictures, "betas": betas, "is_true": torch.ones(size)}
