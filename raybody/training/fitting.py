"""Trains any task's network: Ray Data streams its samples to Ray Train's DDP workers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import ray
import ray.train
import ray.train.torch

from raybody import cluster
from raybody.errors import RaybodyError, S3Error
from raybody.io.storage import Folder
from raybody.training import worker
from raybody.training.events import Event, Failed, NotSaved, Progress, Saved, SkippedClip, Validated
from raybody.training.feeding import samples_from
from raybody.training.run_folder import RunFolder
from raybody.training.task import Task

_MAX_FAILURES_IN_A_ROW = 4


@dataclass(frozen=True)
class Listener:
    progress: Callable[[Progress], None] = lambda _: None
    notice: Callable[[str], None] = lambda _: None


@dataclass
class Fitting:
    task: Task
    folders: dict[str, Folder]  # that the task's stream reads, by option
    budget: cluster.TrainingBudget
    seed: int
    run: RunFolder
    listener: Listener
    _failure: RaybodyError | None = None

    def train(self) -> None:
        """Leaves the weights that validated best in the task's network."""
        self._train_to_the_end()
        kept = self.run.checkpoints.best() or self.run.latest
        assert kept is not None
        if kept.step < self.run.step:
            self.listener.notice(f"Keeping step {kept.step}, which validated best.")
        self.task.network.load_state_dict(kept.network)

    def _train_to_the_end(self) -> None:
        """Restarts the workers itself, since Ray Train would feed them the same samples again."""
        plan, failures = self.task.optimisation, 0
        if 2 * self.budget.workers > plan.batch_size:  # BatchNorm needs two samples
            raise RaybodyError(
                f"A batch of {plan.batch_size} is too small for {self.budget.workers} workers. "
                "Raise --batch-size, or lower --workers."
            )
        while (started_at := self.run.step) < plan.steps:
            self._failure = None
            cause = self._attempt()
            if self._failure and not isinstance(self._failure, S3Error):
                raise self._failure
            self.run.latest = self.run.checkpoints.latest()
            failures = failures + 1 if self.run.step == started_at else 0
            if failures == _MAX_FAILURES_IN_A_ROW:
                raise RaybodyError(
                    f"Training stopped {failures} times at step {self.run.step}: "
                    f"{self._failure or cause} Add --verbose to see Ray's logs."
                )
            if self.run.step < plan.steps:
                self.listener.notice(f"A worker stopped. Resuming from step {self.run.step}.")

    def _attempt(self) -> str:
        """Trains until the end or a failure, and returns the last line of Ray's complaint."""
        task, budget, run = self.task, self.budget, self.run
        with cluster.messages_to(self._handle) as events:
            setup = worker.WorkerSetup(
                network=ray.put(task.network),
                loss=task.loss,
                plan=task.optimisation,
                keeps_best=task.keeps_best,
                seed=self.seed,
                resumed=ray.put(run.latest.to_bytes()) if run.latest else None,
                validation=ray.put(task.validation),
                checkpoints=run.checkpoints,
                write=cluster.on_this_node(run.checkpoints.out.write),
                events=events,
            )
            trainer = ray.train.torch.TorchTrainer(
                partial(worker.train, setup),
                datasets={"train": samples_from(run.step, task, self.folders, budget, events)},
                scaling_config=ray.train.ScalingConfig(
                    num_workers=budget.workers,
                    use_gpu=budget.use_gpu,
                    resources_per_worker={"CPU": budget.cpus_per_worker},
                    # CPU workers share each node with the tasks that feed them.
                    placement_strategy="PACK" if budget.use_gpu else "SPREAD",
                ),
                run_config=run.checkpoints.run_config(),
            )
            try:
                trainer.fit()
            except (ray.train.TrainingFailedError, ray.exceptions.RayError) as error:
                return str(error).strip().splitlines()[-1]
            except SystemExit as error:  # how Ray Train answers Ctrl-C, with status 0
                raise KeyboardInterrupt from error
        return "the last checkpoint was not saved."

    def _handle(self, event: Event) -> None:
        match event:
            case Progress(step, _, loss, rate, speed):
                curves = {"loss": loss, "learning_rate": rate, "samples_per_second": speed}
                self.run.plot(step, {f"train/{name}": value for name, value in curves.items()})
                self.listener.progress(event)
            case Validated(step, means):
                self.run.plot(step, {f"validation/{name}": mean for name, mean in means.items()})
            case Saved():
                self.run.store_records()
            case NotSaved(step, reason):
                self.listener.notice(f"The checkpoint of step {step} was not saved. {reason}")
            case SkippedClip(clip, reason):
                self.run.skipped[clip] = reason
            case Failed(error):
                self._failure = error
