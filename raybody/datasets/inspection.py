"""What a data set holds, and what is wrong with it."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from raybody.body.family import BodyFamily, TrueShape
from raybody.body.kinematics import pose_skeleton
from raybody.datasets.clips import (
    Clip,
    DataSet,
    Recording,
    TrueMotion,
    skipping_faults,
    spread_over,
)
from raybody.errors import BodyError
from raybody.geometry.metrics import mean_distance


@dataclass
class Inspection:
    """Everything but the first `faults` is about the clips that were opened."""

    faults: dict[str, str]
    opened: int = 0
    frames: int = 0
    genders: Counter[str] = field(default_factory=Counter)
    body_models: Counter[str] = field(default_factory=Counter)
    body_problem: str | None = None
    joint_errors_mm: list[float] = field(default_factory=list)


def inspect_data(
    data: DataSet, bodies: BodyFamily, at_most: int | None, on_progress: Callable[[int, int], None]
) -> Inspection:
    """Decodes each clip to its last frame, as training would."""
    report, clips = Inspection(dict(data.left_out)), spread_over(data.clips, at_most)

    def examine(clip: Clip) -> Recording | None:
        with skipping_faults(clip, report.faults.__setitem__):
            recording = clip.open()
            list(recording.decode([max(recording.frame_count - 1, 0)]))
            return replace(recording, decode=lambda _: iter(()))  # lets go of the video
        return None

    with ThreadPoolExecutor(8) as pool:
        for recording in pool.map(examine, clips):
            report.opened += 1
            on_progress(report.opened, len(clips))
            if recording:
                _count(recording, bodies, report)
    return report


def _count(recording: Recording, bodies: BodyFamily, report: Inspection) -> None:
    report.frames += recording.frame_count
    shape = recording.shape
    report.genders[(shape and shape.gender) or "unknown"] += 1
    report.body_models[(shape.body_id or f"SMPL {shape.gender}") if shape else "no betas"] += 1
    try:
        truth = shape and shape.resolve(bodies)
    except BodyError as error:
        report.body_problem = str(error)
        return
    if truth and recording.motion:
        report.joint_errors_mm.append(1000 * _joint_error(truth, recording.motion))


def _joint_error(truth: TrueShape, motion: TrueMotion) -> float:
    """Posing the stored betas gives the stored joints only if the body model is the right one."""
    posed = pose_skeleton(truth.body.joints.at(truth.betas), motion.local_rotations).joints
    return float(mean_distance(posed - posed[:, :1], motion.joints - motion.joints[:, :1]).mean())
