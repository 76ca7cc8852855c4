"""The cache of pretrained models. Each file is made once, under a lock."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from raybody.errors import WeightsError
from raybody.io.storage import LocalFolder

_DAY_S = 24 * 60 * 60
OFFLINE_FIX = (
    "Check the network and run `raybody download --all`, or set RAYBODY_CACHE to a copy of the "
    "folder that it filled on another machine."
)


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "raybody")
    return Path(os.environ.get("RAYBODY_CACHE") or default).expanduser().resolve()


def cached(name: str, make: Callable[[], bytes], announce: bool = True) -> Path:
    path = cache_folder() / name
    if path.exists():
        return path
    from filelock import FileLock  # slow to import, and seldom needed

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            if not path.exists():
                contents = make()
                LocalFolder(path.parent).write(path.name, contents)
                if announce:
                    print(f"Cached {path} ({len(contents) >> 20} MB)", file=sys.stderr)
    except OSError as error:
        raise WeightsError(
            f"Cannot store models in {path.parent}: {error.strerror}. "
            "Set RAYBODY_CACHE to a folder that you can write to."
        ) from error
    return path


def hub_checkpoint(repository: str, revision: str) -> Path:
    def fetch() -> bytes:
        from huggingface_hub import constants, hf_hub_download

        # Mirrors set this to years to mean no limit, and that overflows the client's poll().
        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _DAY_S)
        with tempfile.TemporaryDirectory() as folder:
            try:
                path = hf_hub_download(
                    repository, "model.safetensors", revision=revision, cache_dir=folder
                )
            except Exception as error:  # the hub client passes on its HTTP library's errors too
                raise WeightsError(
                    f"Could not download {repository} from huggingface.co. {OFFLINE_FIX}"
                ) from error
            return Path(path).read_bytes()

    return cached(f"{repository.rpartition('/')[2]}-{revision[:8]}.safetensors", fetch)


def resnet50_checkpoint() -> Path:
    return hub_checkpoint("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef")


def dinov2_checkpoint() -> Path:
    return hub_checkpoint("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")


def mobilenet_checkpoint() -> Path:
    return hub_checkpoint(
        "timm/mobilenetv4_conv_small.e2400_r224_in1k", "331fb803779522b685cf942e15f914fb6741c1eb"
    )
