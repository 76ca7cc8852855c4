import json
import os
import shutil
import subprocess
import sys
import uuid
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from other_body import other_body
from processes import ROOT, free_ports, head_node, serving
from smpl_files import write_smpl_files

from raybody import Reconstructor
from raybody.body.files import body_to_npz
from raybody.body.model import open_body
from raybody.io import storage
from raybody.io.downloads import cache_folder
from raybody.io.images import load_image
from raybody.io.videos import encode_video
from raybody.synthesis.renders import RenderConfig, render_people, seeded

BIN = Path(sys.executable).parent
LONGEST_FOLDERS = "cluster", "labelling", "serving", "training"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

# Tests never reach the developer's own cluster or buckets.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(
    RAY_ADDRESS="local",
    # Tests run side by side, and idle threads spin.
    OMP_NUM_THREADS="1",
    OPENBLAS_NUM_THREADS="1",
    RAYBODY_CACHE=str(cache_folder()),
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    PATH=f"{BIN}{os.pathsep}{os.environ['PATH']}",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A folder's tests share servers, so they stay in one process. The longest start first."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(folder_of(item)))
    items.sort(key=lambda item: folder_of(item) not in LONGEST_FOLDERS)


def folder_of(item):
    return item.path.relative_to(ROOT / "tests").parts[0]


@pytest.fixture(scope="session")
def body():
    return open_body()


@pytest.fixture(scope="session")
def model():
    return Reconstructor()


@pytest.fixture(scope="session")
def photos():
    return ROOT / "examples/photos"


@pytest.fixture(scope="session")
def renders(body):
    """Unseen people, whose true keypoints and masks allow far closer bounds than photos do."""
    return list(islice(render_people(body, RenderConfig("test", 320), seeded("test", 11)), 32))


@pytest.fixture(scope="session")
def marked_skier():
    """COCO's box, as corners, and keypoints for skier.jpg."""
    coco = json.loads((ROOT / "examples/annotations.json").read_text())
    (skier,) = (one for one in coco["annotations"] if one["image_id"] == 785)
    x, y, width, height = skier["bbox"]
    return [x, y, x + width, y + height], np.reshape(skier["keypoints"], (17, 3)).astype(float)


@pytest.fixture(scope="session")
def skier_video(photos):
    """Three frames of one photo."""
    return encode_video([load_image(photos / "skier.jpg")[:424, :640]] * 3)


@pytest.fixture(scope="session")
def run():
    """Runs a command from the checkout, and checks its exit status."""

    def run_command(*command, status=0, env=None):
        result = subprocess.run(
            [str(word) for word in command],
            cwd=ROOT,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=400,
        )
        assert result.returncode == status, result.stdout + result.stderr
        assert "Traceback" not in result.stdout + result.stderr, result.stdout + result.stderr
        return result

    return run_command


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """SeaweedFS where `weed` is installed, and otherwise moto's server."""
    ports = free_ports(8)
    command = ["moto_server", "--host=127.0.0.1", f"--port={ports[0]}"]
    folder = tmp_path_factory.mktemp("s3")
    if shutil.which("weed"):
        keys = [{"accessKey": "test", "secretKey": "test"}]
        identity = {"name": "test", "credentials": keys, "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        flags = [
            f"-{p}.port{k}" for p in ("s3", "master", "volume", "filer") for k in ("", ".grpc")
        ]
        command = [
            *("weed", "server", "-s3", f"-dir={folder}", f"-s3.config={folder}/s3.json"),
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=500"),
            *(f"{flag}={port}" for flag, port in zip(flags, ports, strict=True)),
        ]
    with serving(command, ports[0], cwd=folder):
        os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{ports[0]}"
        storage.s3_client.cache_clear()
        yield


@pytest.fixture
def bucket(s3_server):
    name = f"test-{uuid.uuid4().hex[:8]}"
    storage.s3_client().create_bucket(Bucket=name)
    return f"s3://{name}"


@pytest.fixture(scope="module")
def ray_head():
    """A two-CPU head node, as `ray start --head` gives. Yields the environment to reach it."""
    with head_node("--num-cpus=2") as env:
        yield env


@pytest.fixture(scope="session")
def smpl_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("smpl")
    write_smpl_files(folder / "SMPL_python_v.1.0.0/smpl/models")
    return folder


@pytest.fixture(scope="session")
def other_body_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("other") / "SMPL_NEUTRAL.npz"
    path.write_bytes(body_to_npz(other_body().body))
    return path


@pytest.fixture(scope="session")
def surreal(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("surreal")
    run("raybody", "render", folder, "--layout=surreal", "--count=10", "--frames=9")
    return folder


@pytest.fixture(scope="session")
def snapshot(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("snapshot")
    options = ("--count=3", "--frames=6", "--size=256", "--outfits=tight,loose")
    run("raybody", "render", folder, "--layout=people-snapshot", *options)
    return folder
