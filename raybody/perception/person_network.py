"""The person network, in two sizes with one kind of head. One pass over a crop says everything."""

from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, UInt8
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn import functional

from raybody.perception.backbones import DINOV2_WIDTH, MobileNet, Standardise, dinov2, load_dinov2
from raybody.perception.framing import CROP_SIZE, HEATMAP_STRIDE, HEIGHT, POINTS, WIDTH, State

_PATCH = 16
_ROWS, _COLUMNS = HEIGHT // _PATCH, WIDTH // _PATCH
_CELLS_PER_PATCH = _PATCH // HEATMAP_STRIDE
_DETAIL, _EDGES, _SUMMARY, _POINT = 32, 8, 256, 48  # channels
_PEAK_RADIUS = 2.5  # cells
_MIDDLE_BLOCK = 4
_SMALL_WIDTH, _SMALL_BLOCKS = 192, 5
_DROPPED_BLOCKS = 0.1
_TYPICAL_LOG_BMI = 3.25

Crops = UInt8[Tensor, "batch 192 144 3"]
Fills = Float[Tensor, "batch 2"]  # the shares of the crop's width and height that the box fills
Tokens = Float[Tensor, "batch patches channels"]


class PersonOutputs(NamedTuple):
    """Positions are in the crop's corner coordinates."""

    points: Float[Tensor, "batch 23 2"]
    log_spreads: Float[Tensor, "batch 23"]  # of the typical distance from the truth
    state_logits: Float[Tensor, "batch 23 3"]
    depths_m: Float[Tensor, "batch 23"]  # behind the hips
    body_logit: Float[Tensor, " batch"]
    log_bmi: Float[Tensor, " batch"]
    mask_logits: Float[Tensor, "batch 192 144"]
    heatmap_logits: Float[Tensor, "batch 23 48 36"]  # a softmax over each is a distribution
    beyond_logits: Float[Tensor, "batch 23"]  # that a point is off its heatmap
    regressed: Float[Tensor, "batch 23 2"]  # which is then taken in place of the peak


class _PersonNetwork(nn.Module):
    @staticmethod
    def example_inputs() -> tuple[np.ndarray, ...]:
        return np.zeros((2, HEIGHT, WIDTH, 3), np.uint8), np.ones((2, 2), np.float32)


class LargePersonNetwork(_PersonNetwork):
    def __init__(self) -> None:
        super().__init__()
        self.standardise = Standardise()
        self.transformer = dinov2((HEIGHT, WIDTH), _PATCH, _DROPPED_BLOCKS)
        self.box = _BoxHint(DINOV2_WIDTH)
        self.middle_norm = nn.LayerNorm(DINOV2_WIDTH)
        self.from_middle = _Unpatch(DINOV2_WIDTH, _DETAIL)
        self.from_pixels = nn.Conv2d(3, _DETAIL, 6, HEATMAP_STRIDE, 1)
        self.head = _Head(DINOV2_WIDTH)

    def forward(self, crops: Crops, fills: Fills) -> PersonOutputs:
        pixels, transformer = self.standardise(crops), self.transformer
        tokens = transformer._pos_embed(transformer.patch_embed(pixels))
        for number, block in enumerate(transformer.blocks):
            if number == _MIDDLE_BLOCK:  # here, so that frozen blocks need no backward pass
                middle = self.middle_norm(tokens[:, 1:])
                tokens = tokens + functional.pad(self.box(fills), (0, 0, 1, 0))
            tokens = block(tokens)
        tokens = transformer.norm(tokens)
        detail = self.from_middle(middle) + self.from_pixels(pixels)
        return self.head(pixels, detail, tokens[:, 1:], tokens[:, 0])

    def load_pretrained(self) -> None:
        load_dinov2(self.transformer)


class SmallPersonNetwork(_PersonNetwork):
    def __init__(self) -> None:
        super().__init__()
        fine, middling, coarse, coarsest = MobileNet.CHANNELS
        self.standardise, self.backbone = Standardise(), MobileNet()
        self.from_fine = _projection(fine, _DETAIL)
        self.from_middling = _projection(middling, _DETAIL)
        self.from_coarse = _projection(coarse, _SMALL_WIDTH)
        self.from_coarsest = _projection(coarsest, _SMALL_WIDTH)
        self.places = nn.Parameter(0.3 * torch.randn(_ROWS * _COLUMNS, _SMALL_WIDTH))
        self.box = _BoxHint(_SMALL_WIDTH)
        self.blocks = nn.Sequential(
            *(Block(_SMALL_WIDTH, 3, 2.0, qkv_bias=True) for _ in range(_SMALL_BLOCKS)),
            nn.LayerNorm(_SMALL_WIDTH),
        )
        self.head = _Head(_SMALL_WIDTH)

    def forward(self, crops: Crops, fills: Fills) -> PersonOutputs:
        pixels = self.standardise(crops)
        fine, middling, coarse, coarsest = self.backbone(pixels)
        context = _doubled(self.from_coarsest(coarsest))[..., :_COLUMNS]
        tokens = (self.from_coarse(coarse) + context).flatten(2).mT
        tokens = self.blocks(tokens + self.places + self.box(fills))
        detail = self.from_fine(fine) + _doubled(self.from_middling(middling))
        return self.head(pixels, detail, tokens, tokens.mean(dim=1))

    def load_pretrained(self) -> None:
        self.backbone.load_imagenet()


class _BoxHint(nn.Module):
    """Marks the patches inside the box, which tells its person from a neighbour."""

    offsets: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        rows, columns = torch.meshgrid(torch.arange(_ROWS), torch.arange(_COLUMNS), indexing="ij")
        shares = torch.stack([(columns + 0.5) / _COLUMNS, (rows + 0.5) / _ROWS], dim=-1)
        self.register_buffer("offsets", (2 * shares.flatten(0, 1) - 1).abs(), persistent=False)
        self.mark = nn.Parameter(torch.zeros(width))

    def forward(self, fills: Fills) -> Tokens:
        across, down = torch.sigmoid(12 * (fills[:, None] - self.offsets)).split(1, dim=-1)
        return (across * down - 0.5) * self.mark


class _Unpatch(nn.Module):
    """Each token gives the 4 x 4 heatmap cells of its patch."""

    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, _CELLS_PER_PATCH**2 * channels)

    def forward(self, tokens: Tokens) -> Float[Tensor, "batch channels 48 36"]:
        cells, count = _CELLS_PER_PATCH, tokens.shape[0]
        patches = self.linear(tokens).reshape(count, _ROWS, _COLUMNS, cells, -1)
        maps = patches.transpose(2, 3).reshape(count, _ROWS * cells, _COLUMNS * cells, -1)
        return maps.permute(0, 3, 1, 2)


class _Head(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.from_tokens = _Unpatch(width, _DETAIL)
        self.mix = nn.Conv2d(_DETAIL, _DETAIL, 3, padding=1)
        self.heatmaps = nn.Conv2d(_DETAIL, POINTS + 1, 1)  # and the mask's rough logits
        self.direct = _Unpatch(width, POINTS + 1)
        self.mask = _MaskRefiner()
        self.points = _PointReader(width)

    def forward(
        self, pixels: Tensor, detail: Tensor, tokens: Tokens, summary: Tensor
    ) -> PersonOutputs:
        detail = self.mix((detail + self.from_tokens(tokens)).relu()).relu()
        heatmaps, rough = (self.heatmaps(detail) + self.direct(tokens)).split(POINTS, dim=1)
        mask = self.mask(pixels, detail, rough)
        with torch.autocast(pixels.device.type, enabled=False):
            return self.points(heatmaps.float().contiguous(), tokens.float(), summary.float(), mask)


class _MaskRefiner(nn.Module):
    """Moves the rough mask's outline onto the edges in the pixels."""

    stretch_down: Tensor
    stretch_across: Tensor

    def __init__(self) -> None:
        super().__init__()
        # Bilinear enlargement as two products, since OpenVINO's own is slow on one channel.
        for name, side in (("stretch_down", HEIGHT), ("stretch_across", WIDTH)):
            cells = torch.eye(side // HEATMAP_STRIDE)[None]
            stretch = functional.interpolate(cells, side, mode="linear")[0]
            self.register_buffer(name, stretch, persistent=False)
        self.from_detail = nn.Conv2d(_DETAIL, 2 * _EDGES, 1)
        self.from_pixels = nn.Conv2d(3, 2 * _EDGES, 4, 2, 1)
        self.mix = nn.Conv2d(2 * _EDGES, 2 * _EDGES, 3, padding=1)
        self.change = nn.Conv2d(2 * _EDGES, 4, 1)

    def forward(self, pixels: Tensor, detail: Tensor, rough: Tensor) -> Tensor:
        edges = (_doubled(self.from_detail(detail)) + self.from_pixels(pixels)).relu()
        change = functional.pixel_shuffle(self.change(self.mix(edges).relu()), 2)
        with torch.autocast(rough.device.type, enabled=False):
            return self.stretch_down.mT @ rough[:, 0].float() @ self.stretch_across + change[:, 0]


class _PointReader(nn.Module):
    """Finds each heatmap's peak, and reads the rest from the tokens under it."""

    crop_size: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("crop_size", torch.tensor(CROP_SIZE).float(), persistent=False)
        self.whole = nn.Sequential(nn.Linear(2 * width, _SUMMARY), nn.ReLU())
        self.body, self.rough = nn.Linear(_SUMMARY, 2), nn.Linear(_SUMMARY, POINTS * 3)
        self.from_whole = nn.Linear(_SUMMARY, POINTS * _POINT)
        self.from_token, self.from_peak = nn.Linear(width, _POINT), nn.Linear(3, _POINT)
        self.readings = nn.Parameter(0.05 * torch.randn(POINTS, _POINT, len(State) + 2))

    def forward(
        self, heatmaps: Tensor, tokens: Tokens, summary: Tensor, mask: Tensor
    ) -> PersonOutputs:
        whole = self.whole(torch.cat([summary, tokens.mean(dim=1)], dim=1))
        offsets, beyond = self.rough(whole).unflatten(1, (POINTS, 3)).split(2, dim=-1)
        regressed = self.crop_size / 2 + HEIGHT / 2 * offsets
        heat = heatmaps.detach().flatten(2).softmax(dim=-1).reshape(heatmaps.shape)
        peaks, mass = _peaks(heat)
        under_peak = functional.avg_pool2d(heat, _CELLS_PER_PATCH).flatten(2) * _CELLS_PER_PATCH**2
        clues = torch.cat([mass.log(), 4 * mass - 2, 4 * beyond.detach().sigmoid()], dim=-1)
        features = (
            under_peak @ self.from_token(tokens)
            + self.from_whole(whole).unflatten(1, (POINTS, _POINT))
            + self.from_peak(clues)
        )
        readings = (features.relu()[:, :, None] @ self.readings)[:, :, 0]
        body = self.body(whole)
        return PersonOutputs(
            points=torch.where(beyond > 0, regressed, peaks),
            log_spreads=1.5 + readings[..., -1],
            state_logits=readings[..., : len(State)],
            depths_m=0.25 * readings[..., -2],
            body_logit=body[:, 0],
            log_bmi=_TYPICAL_LOG_BMI + 0.25 * body[:, 1],
            mask_logits=mask,
            heatmap_logits=heatmaps,
            beyond_logits=beyond[..., 0],
            regressed=regressed,
        )


def _peaks(
    heat: Float[Tensor, "batch points rows columns"],
) -> tuple[Float[Tensor, "batch points 2"], Float[Tensor, "batch points 1"]]:
    """The centroid of the heat around the hottest cell, and how much of the heat that is."""
    near = []
    for hottest in (heat.amax(dim=2), heat.amax(dim=3)):
        cells = torch.arange(hottest.shape[-1], device=heat.device, dtype=heat.dtype)
        peak = hottest.argmax(dim=-1, keepdim=True).to(heat.dtype)
        window = ((cells - peak).abs() < _PEAK_RADIUS).to(heat.dtype)
        near.append(torch.stack([window, window * (cells + 0.5) * HEATMAP_STRIDE], dim=-1))
    across, down = near
    mass, x, y, _ = (down.mT @ heat @ across).flatten(2).split(1, dim=-1)
    return torch.cat([x, y], dim=-1) / mass, mass


def _projection(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs))


def _doubled(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2.0)
