"""The paper's protocol: each fold tests two subjects, and runs phase 2 on the others."""

from dataclasses import replace

import pandas as pd

from raybody import cluster
from raybody.body.family import BodyFamily
from raybody.datasets.clips import OnFault, Sampling
from raybody.datasets.layouts import open_data
from raybody.errors import RaybodyError
from raybody.evaluation.shape import clip_errors
from raybody.io.storage import Folder
from raybody.runtime import Runtime
from raybody.training.job import JobConfig, Listener, run_job
from raybody.training.phase2 import Phase2
from raybody.training.run_folder import settings_difference
from raybody.weights import CARD, Weights

_SUBJECTS_PER_FOLD = 2


def cross_validate(
    options: Phase2,
    config: JobConfig,
    out: Folder,
    sampling: Sampling,
    listener: Listener,
    on_fault: OnFault,
) -> pd.DataFrame:
    """Errors of each frame before and after. Folds that an earlier run finished are reused."""
    assert options.data is not None
    base, data = Weights.open(options.weights), open_data(options.data)
    bodies = BodyFamily.open(options.body).for_body(base.body)

    def errors(weights: Weights, name: str, subjects: list[str] | None = None) -> pd.DataFrame:
        clips = [clip for clip in data.clips if subjects is None or clip.subject in subjects]
        return clip_errors(clips, bodies, weights, Runtime(), sampling, on_fault, name)

    tables = [errors(base, "phase 1")]
    subjects = sorted(set(tables[0]["subject"]))
    folds = [
        subjects[n : n + _SUBJECTS_PER_FOLD] for n in range(0, len(subjects), _SUBJECTS_PER_FOLD)
    ]
    # All are checked before the first is trained.
    jobs = [replace(options, test_subjects=tuple(fold)).job(listener.notice) for fold in folds]
    with cluster.connect(config.verbose):
        for number, (fold, job) in enumerate(zip(folds, jobs, strict=True), start=1):
            listener.notice(f"Fold {number} of {len(folds)} tests {' and '.join(fold)}.")
            folder = out / f"fold-{number}"
            if not folder.exists(CARD):
                run_job(job, replace(config, out=str(folder), resuming_out=str(out)), listener)
            elif difference := settings_difference(folder, job.settings):
                raise RaybodyError(f"{folder} holds a run with {difference}. Name a new folder.")
            tuned = errors(Weights.open(str(folder)), "phase 2", fold)
            tables.append(tuned[tuned["model"] == "phase 2"])
    return pd.concat(tables, ignore_index=True)
