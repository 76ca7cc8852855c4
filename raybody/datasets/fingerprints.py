"""Lets weights recognise who they were trained on, also in a moved folder, and store no name."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from raybody.datasets.clips import Clip


def subject_fingerprints(clips: Iterable[Clip]) -> frozenset[str]:
    """One clip stands for each subject."""
    return frozenset(map(_fingerprint, {clip.subject: clip for clip in clips}.values()))


def recognised_subjects(clips: Sequence[Clip], fingerprints: Iterable[str]) -> set[str]:
    known = set(fingerprints)
    return {clip.subject for clip in clips if _fingerprint(clip) in known}


def _fingerprint(clip: Clip) -> str:
    identity = ascii((clip.subject, PurePosixPath(clip.file.name).name, clip.file.size))
    return hashlib.sha256(identity.encode()).hexdigest()[:12]
