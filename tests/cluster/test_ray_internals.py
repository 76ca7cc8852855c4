"""What raybody takes from Ray beyond its public API. A failure's id names what has moved."""

import inspect
import mmap
import pkgutil
import re
from pathlib import Path

import pytest
import ray
from processes import ROOT

RAY = Path(ray.__file__).parent
INTERNALS = ROOT / "raybody/cluster/ray_internals.py"


@pytest.mark.parametrize(
    ("name", "source_holds"),
    [
        ("ray._private.node:Node.start_head_processes", "self.start_api_server("),
        ("ray._private.node:Node.start_head_processes", "self.start_monitor("),
        ("ray._private.services:start_raylet", "utils.get_dashboard_dependency_error() is not"),
        ("ray._private.node:Node.start_ray_processes", "self.start_log_monitor("),
        ("ray._private.ray_constants", "\nENABLE_RAY_CLUSTER ="),
        ("ray._private.ray_constants", "\nDEFAULT_RUNTIME_ENV_DIR_NAME ="),
        ("ray._private.runtime_env.working_dir", '"working_dir_files"'),
        ("ray._private.services:find_bootstrap_address", "(temp_dir"),
        ("ray._private.utils:check_version_info", '"Version mismatch:'),
        ("ray._private.worker:connect", "target=listen_error_messages"),
        ("ray.serve._private.client:ServeControllerClient", "self._controller"),
        ("ray.serve._private.controller:ServeController.get_http_config", "HTTPOptions"),
        ("ray.serve.context:_get_global_client", "ServeControllerClient"),
    ],
)
def test_ray_still_has(name, source_holds):
    assert source_holds in inspect.getsource(pkgutil.resolve_name(name))


@pytest.mark.parametrize("variable", re.findall(r'"(RAY_\w+)"', INTERNALS.read_text()))
def test_ray_still_reads(variable):
    """Its C++ code has settings in lower case, and without the prefix."""
    readers = ["serve/_private/constants.py", "_private/ray_constants.py", "_private/utils.py"]
    readers.append("_private/runtime_env/constants.py")
    if variable.isupper():
        assert any(f'"{variable}"' in (RAY / name).read_text() for name in readers)
    else:
        with (RAY / "core/src/ray/raylet/raylet").open("rb") as raylet:
            program = mmap.mmap(raylet.fileno(), 0, access=mmap.ACCESS_READ)
        assert program.find(variable.removeprefix("RAY_").encode()) >= 0


def test_one_file_uses_the_private_api():
    private = re.compile(r"\b(ray|serve)(\.\w+)*(\.| import )_(?!_)")
    users = [path for path in ROOT.glob("raybody/**/*.py") if private.search(path.read_text())]
    assert users == [INTERNALS]
