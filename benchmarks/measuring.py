"""Clocks, and the environments that the peers run in."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

RAYBODY = Path(sys.executable).with_name("raybody")
_PEERS = Path(__file__).with_name("peers")
# Each one's Python and package. 3.12 is the last that this mediapipe has a build for.
_REQUIREMENTS = {
    "mediapipe_pose": ("3.12", "mediapipe==0.10.21"),
    "pyrender_bodies": ("3.12", "pyrender==0.1.45"),
    "raybody_0_1": ("3.14", f"git+{Path(__file__).resolve().parents[1].as_uri()}@a38f46c"),
}
_UV = (sys.executable, "-m", "uv", "--no-config")
_ROUNDS = 3


@dataclass(frozen=True)
class Result:
    work: str
    ours_s: float
    beside_s: float | None
    note: str = ""


def in_turns(*contenders: Callable[[], float], rounds: int = _ROUNDS) -> list[float]:
    """The median of each one's cost."""
    costs = [[contender() for contender in contenders] for _ in range(rounds)]
    return [statistics.median(own) for own in zip(*costs, strict=True)]


def cpu_seconds_each[Item](
    work: Callable[[Item], object], items: Sequence[Item], warm_up: bool = True
) -> float:
    if warm_up:
        work(items[0])
    started = time.process_time()
    for item in items:
        work(item)
    return (time.process_time() - started) / len(items)


def wall_seconds(*command: object) -> float:
    started = time.perf_counter()
    output_of(*command)
    return time.perf_counter() - started


def output_of(*command: object) -> str:
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(f"{command[:2]} failed: {result.stderr}")
    return result.stdout


def family_cpu_seconds(process: psutil.Process) -> float:
    total = 0.0
    for member in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(member.cpu_times()[:4])
    return total


def peer(name: str) -> tuple[Path, Path]:
    """Its command. The first call installs it."""
    folder = _PEERS / ".venvs" / name
    if not (folder / "installed").exists():
        python, package = _REQUIREMENTS[name]
        output_of(*_UV, "venv", "--clear", "--no-project", "--python", python, folder)
        install = ("pip", "install", "--compile-bytecode", "--python", folder)
        output_of(*_UV, *install, package)
        (folder / "installed").touch()
    return folder / "bin/python", _PEERS / f"{name}.py"


def install_peers() -> None:
    for name in _REQUIREMENTS:
        peer(name)
