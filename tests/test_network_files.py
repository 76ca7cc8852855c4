"""One file for each network: OpenVINO runs it, and torch gets the same network back."""

import json
import shutil
import sys
from typing import NamedTuple

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from torch import nn

from raybody import assets
from raybody.errors import WeightsError
from raybody.io.storage import open_folder
from raybody.runtime import Runtime, openvino_network
from raybody.runtime.network_files import load_state_from
from raybody.weights import Training, Weights, store_network
from raybody.weights.architectures import ARCHITECTURES, Architecture

TRAINING = Training(command="test", commit=None, data="none")
PICTURES = np.random.default_rng(0).integers(0, 256, (8, 16, 24, 3), np.uint8)


class Outputs(NamedTuple):
    maps: torch.Tensor
    scores: torch.Tensor


class Tiny(nn.Module):
    """With each kind of weight that is stored in its own way."""

    def __init__(self):
        super().__init__()
        self.convolve = nn.Sequential(nn.Conv2d(3, 32, 3, bias=False), nn.BatchNorm2d(32))
        self.norm, self.square = nn.LayerNorm(32), nn.Linear(32, 32)
        self.corner, self.exact = nn.Linear(32, 40), nn.Linear(40, 40)
        self.unused = nn.Parameter(torch.randn(3))
        nn.init.uniform_(self.norm.weight, 0.3, 3)  # so that SmoothQuant has work to do

    def forward(self, pictures):
        maps = self.convolve(pictures.permute(0, 3, 1, 2).float() / 255).relu()
        maps = self.square(self.norm(maps.permute(0, 2, 3, 1)))
        return Outputs(maps, self.exact(self.corner(maps[:, 0, 0])))

    @staticmethod
    def example_inputs():
        return (PICTURES[:2],)


def relative_error(values, expected):
    return np.linalg.norm(np.subtract(values, expected)) / (np.linalg.norm(expected) or 1)


@pytest.fixture(scope="module")
def tiny():
    record = Architecture(
        "finder", "unused:Tiny", (0, 1, 2), ("exact",), smoothed=True, one_by_one=True
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(ARCHITECTURES, "tiny", record)
        patch.setitem(sys.modules, "unused", type(sys)("unused"))
        sys.modules["unused"].Tiny = Tiny
        torch.manual_seed(0)
        (module := Tiny())(torch.tensor(PICTURES))  # moves the batch norm's statistics
        yield module


@pytest.fixture(scope="module")
def folders(tiny, tmp_path_factory):
    root = tmp_path_factory.mktemp("weights")
    store_network(root / "float32", "finder", "tiny", tiny, TRAINING)
    store_network(root / "int8", "finder", "tiny", tiny, TRAINING, list(zip(PICTURES)))
    assert tiny.training
    return root


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-3), ("int8", 0.05)])
def test_both_runtimes_give_what_was_trained(tiny, folders, precision, tolerance):
    weights = Weights.open(folders / precision)
    assert [path.name for path in (folders / precision).glob("finder*")] == ["finder.onnx"]
    card = weights.card.networks["finder"]
    assert card.precision == precision
    assert precision != "int8" or 0 < card.int8_errors["scores"] < tolerance
    for name, values in weights.module("finder").state_dict().items():
        if precision == "int8" and name in (
            "convolve.1.running_mean",
            "square.bias",
            "corner.bias",
        ):
            continue  # they make up for the rounding, so only the outputs can be compared
        is_rounded = name in ("convolve.0.weight", "square.weight", "corner.weight")
        error = relative_error(values.numpy(), tiny.state_dict()[name].numpy())
        assert error < (tolerance if is_rounded else 1e-3), name
    for device in ("cpu", "torch-cpu"):
        network = weights.load("finder", Runtime(device))
        for pictures in (PICTURES[:3], PICTURES[:1, :9, :20]):
            expected, outputs = tiny.eval()(torch.tensor(pictures)), network(pictures)
            assert relative_error(outputs.maps, expected.maps.detach().numpy()) < tolerance
            assert relative_error(outputs.scores, expected.scores.detach().numpy()) < tolerance
        assert network(PICTURES[:0]).scores.shape == (0, 40)


def test_training_can_start_from_one_network_s_file(tiny, folders, tmp_path):
    save_file(tiny.state_dict(), tmp_path / "tiny.safetensors")
    for path in (tmp_path / "tiny.safetensors", folders / "float32/finder.onnx"):
        load_state_from(loaded := type(tiny)(), path)
        for name, values in tiny.state_dict().items():
            assert torch.allclose(loaded.state_dict()[name], values, rtol=1e-3, atol=1e-3), name


def test_a_network_is_compiled_once_and_a_damaged_cache_does_no_harm(
    folders, tmp_path, monkeypatch
):
    def scores():
        return Weights.open(folders / "int8").load("finder", Runtime(threads=1))(PICTURES).scores

    monkeypatch.setenv("RAYBODY_CACHE", str(tmp_path))
    first = scores()
    with monkeypatch.context() as patch:
        patch.delattr(openvino_network, "compile_network")
        assert np.array_equal(scores(), first)
    (blob,) = tmp_path.glob("compiled/*.blob")
    for damaged in (b"", b"cut short"):
        blob.write_bytes(damaged)
        assert np.array_equal(scores(), first)
    monkeypatch.setenv("RAYBODY_CACHE", str(blob))  # nothing can be written below a file
    assert np.array_equal(scores(), first)


def test_a_folder_without_a_finder_gets_the_shipped_one(folders, tmp_path, monkeypatch):
    own = shutil.copytree(folders / "float32", tmp_path / "own")
    card = json.loads((own / "model.json").read_text())
    del card["networks"]["finder"]
    (own / "model.json").write_text(json.dumps(card))
    monkeypatch.setattr(assets, "WEIGHTS", folders / "int8")
    assert Weights.open(own) == Weights.open() != Weights.open(folders / "float32")
    Weights.open(own).save(open_folder(tmp_path / "copy"))
    monkeypatch.setattr(assets, "WEIGHTS", own)
    assert Weights.open(tmp_path / "copy") == Weights.open(folders / "int8")
    with pytest.raises(WeightsError, match="lack the finder network"):
        Weights.open().load("finder", Runtime())


def crops_of(photos):
    images = [Image.open(path) for path in sorted(photos.glob("*.jpg"))]
    return np.stack([image.convert("RGB").resize((144, 192)) for image in images])


@pytest.mark.parametrize("role", ["person-small", "person-large"])
def test_linear_layers_give_the_same_as_convolutions(photos, monkeypatch, role):
    inputs, file = [crops_of(photos)[:1], np.full((1, 2), 0.8, np.float32)], f"{role}.onnx"
    answers, convolutions = [], []
    for has_only_avx2 in (False, True):
        monkeypatch.setattr(openvino_network, "_has_only_avx2", lambda it=has_only_avx2: it)
        compiled = openvino_network.compile_network(Weights.open().files[file], 1, (1,))
        answers.append(compiled(inputs)["heatmap_logits"])
        layers = [one.get_rt_info()["layerType"] for one in compiled.get_runtime_model().get_ops()]
        convolutions.append(sum(kind.astype(str) == "Convolution" for kind in layers))
    assert relative_error(*answers) < 0.03 and convolutions[1] >= convolutions[0] + 20


@pytest.mark.parametrize(
    ("features", "limit", "has_only_avx2"),
    [
        ({"AVX2"}, "", True),
        ({"AVX2", "AVX512VNNI"}, "", False),
        ({"AVX2", "AVX_VNNI"}, "", False),
        ({"AVX2", "AVX512VNNI"}, "AVX2", True),
        ({"NEON"}, "AVX2", False),
    ],
)
def test_cpus_are_told_apart_by_opencv_s_own_names(monkeypatch, features, limit, has_only_avx2):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", limit)
    monkeypatch.setattr(
        cv2, "checkHardwareSupport", lambda number: cv2.getHardwareFeatureName(number) in features
    )
    assert openvino_network._has_only_avx2.__wrapped__() is has_only_avx2


STORE = """
import sys, numpy as np, torch
from raybody.weights import Training, new_network, store_network
folder, role, architecture = sys.argv[1:]
torch.manual_seed(0)
torch.set_num_threads(1)
module, inputs = new_network(architecture).eval(), np.load(f"{folder}/inputs.npz").values()
training = Training(command="test", commit=None, data="none")
store_network(f"{folder}/weights", role, architecture, module, training, list(zip(*inputs)))
assert not [name for name in sys.modules if name.startswith(("openvino_tele", "onnxruntime"))]
np.save(f"{folder}/torch.npy", module(*map(torch.tensor, inputs)).heatmap_logits.detach())
"""
RUN = """
import sys, numpy as np
from raybody.runtime import Runtime
from raybody.weights import Weights
folder, role = sys.argv[1:]
network = Weights.open(f"{folder}/weights").load(role, Runtime(threads=1))
np.save(f"{folder}/cpu.npy", network(*np.load(f"{folder}/inputs.npz").values()).heatmap_logits)
assert "torch" not in sys.modules
"""


@pytest.mark.slow
def test_the_large_network_fits_sends_nothing_and_is_right_without_vnni_or_torch(
    run, photos, tmp_path
):
    np.savez(tmp_path / "inputs.npz", crops_of(photos), np.full((4, 2), 0.8, np.float32))
    stored = run(sys.executable, "-c", STORE, tmp_path, "person-large", "dinov2-person")
    assert not stored.stdout
    assert (tmp_path / "weights/person-large.onnx").stat().st_size < 25e6
    run(sys.executable, "-c", RUN, tmp_path, "person-large", env={"ONEDNN_MAX_CPU_ISA": "AVX2"})
    assert relative_error(*(np.load(tmp_path / name) for name in ("cpu.npy", "torch.npy"))) < 0.1
