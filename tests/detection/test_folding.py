import torch
from torch import nn

from raybody.detection.folding import fold_and_double, folded_convolution, unfold


def test_folded_layers_give_the_same_map():
    torch.manual_seed(0)
    block = [nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.Conv2d(8, 8, 1)]
    layers, maps = [*block, *block, nn.Conv2d(8, 1, 3, padding=1)], torch.randn(2, 8, 16, 12)
    plain = nn.Sequential(nn.Upsample(scale_factor=2, mode="bilinear"), *layers)(maps)
    folded = nn.Sequential(*map(folded_convolution, layers))(fold_and_double(maps))
    assert torch.allclose(unfold(folded), plain, atol=1e-6)
