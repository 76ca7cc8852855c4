"""`raybody evaluate`."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from raybody.cli import options
from raybody.cli.output import notify, print_faults, print_scores, printable, progress_bar, results
from raybody.cli.train import job_config, progress_line
from raybody.errors import RaybodyError

if TYPE_CHECKING:
    import pandas as pd

    from raybody.io.storage import Folder

app = typer.Typer(help="Score a model beside a trivial baseline.", no_args_is_help=True)


_MAX_SUBJECTS_PRINTED = 30


@app.command(epilog="Example: raybody evaluate shape --data people --cross-validate --out report")
def shape(
    data: Annotated[
        str | None, Option(help="A data set with true shapes.", show_default="new renders")
    ] = None,
    out: Annotated[str | None, Option(help="A new folder for tables and plots.")] = None,
    count: Annotated[
        int | None,
        Option(min=1, help="How many people to render, or clips to use.", show_default="300; all"),
    ] = None,
    frames: Annotated[int, Option(min=1, help="At most this many from each clip.")] = 20,
    views: Annotated[int, Option(min=1, max=32, help="Renders of each person, to fuse.")] = 1,
    known_height: Annotated[bool, Option("--known-height", help="For renders.")] = False,
    include_trained: Annotated[
        bool, Option("--include-trained", help="Score all of --data, also what was trained on.")
    ] = False,
    outfits: options.Outfits = None,
    quality: options.Quality = "default",
    people: options.People = "all",
    weights: options.Weights = None,
    body: options.Body = None,
    backgrounds: options.Backgrounds = None,
    device: options.Device = "cpu",
    seed: options.Seed = 0,
    cross_validate: Annotated[
        bool,
        Option(
            "--cross-validate",
            help="Hold out two subjects at a time from phase 2. See the options below.",
        ),
    ] = False,
    reference: options.Reference = "sport",
    recipe: options.Recipe = "default",
    steps: options.Steps = None,
    epochs: options.Epochs = None,
    batch_size: options.BatchSize = None,
    replay: options.Replay = None,
    phase1_data: options.Phase1Data = None,
    workers: options.Workers = None,
    verbose: options.Verbose = False,
) -> None:
    """Shape errors beside the mean shape's: overall, by outfit and by subject."""
    from raybody.body.family import BodyFamily
    from raybody.datasets.clips import Sampling, spread_over
    from raybody.datasets.layouts import describe, open_data
    from raybody.evaluation.shape import clip_errors, render_errors, unseen_clips
    from raybody.export.shape_report import REPORT
    from raybody.io.storage import open_folder, open_new_folder
    from raybody.reconstruct import Reconstructor
    from raybody.rendering.backgrounds import Backgrounds
    from raybody.runtime import Runtime
    from raybody.synthesis.renders import RenderConfig
    from raybody.weights import Weights

    if cross_validate and data is None:
        raise RaybodyError("--cross-validate needs --data, with subjects in several outfits.")
    if data and (views > 1 or known_height or outfits or quality != "default"):
        raise RaybodyError("--views, --known-height, --outfits and --quality are for renders only.")
    folder = None if out is None else open_folder(out)
    is_resumed = (
        cross_validate
        and folder
        and not folder.exists(REPORT)
        and not (folder / "fold-1").is_empty()
    )
    if out is not None and not is_resumed:
        open_new_folder(out)
    model, faults, sampling = Weights.open(weights), dict[str, str](), Sampling(at_most=frames)
    bodies = BodyFamily.open(body).for_body(model.body)
    if data is None:
        photos, worn = Backgrounds.open(backgrounds), options.parse_outfits(outfits)
        config = RenderConfig("test", backgrounds=photos, views_per_person=views, outfits=worn)
        with progress_bar("people") as update:
            pipeline = Reconstructor(people, weights=model, device=device, quality=quality)
            errors = render_errors(pipeline, config, seed, count or 300, known_height, update)
        _report_shape(errors, "unseen rendered people", faults, folder)
        return
    found = open_data(data)
    name = describe(found)
    if cross_validate:
        from raybody.training import cross_validation
        from raybody.training.job import new_run_folder
        from raybody.training.phase2 import Phase2
        from raybody.training.recipes import Overrides

        folder = folder or new_run_folder()
        tuning = Phase2(
            data=data,
            references=options.split_list(reference),
            replay=replay,
            phase1_data=phase1_data,
            backgrounds=backgrounds,
            body=body,
            weights=weights,
            recipe=recipe,
            overrides=Overrides(steps=steps, epochs=epochs, batch_size=batch_size),
            seed=seed,
        )
        settings = job_config(workers=workers, seed=seed, verbose=verbose)
        with progress_line() as listener:
            errors = cross_validation.cross_validate(
                tuning, settings, folder, sampling, listener, faults.__setitem__
            )
    else:
        clips = found.clips if include_trained else unseen_clips(found, model, notify)
        clips = spread_over(clips, count)
        if include_trained:
            name = f"all of {name}, also what was trained on"
        elif clips and clips[0].split:
            name = f"the {clips[0].split} split of {name}"
        with progress_bar("clips") as update:
            errors = clip_errors(
                clips, bodies, model, Runtime(device), sampling, faults.__setitem__, "model", update
            )
    _report_shape(errors, name, faults, folder)


def _report_shape(
    errors: "pd.DataFrame", data: str, faults: dict[str, str], out: "Folder | None"
) -> None:
    from raybody.evaluation.shape import BASELINE, summarise
    from raybody.export.shape_report import REPORT, write_shape_report

    subjects = errors["subject"].nunique()
    title = f"{sum(errors['model'] == BASELINE)} frames of {subjects} subjects: {data}"
    if missed := errors[errors["model"] == BASELINE]["missed"].sum():
        title += f". The person was missed in {missed}, which count as the mean shape"
    scores = {title: summarise(errors).to_dict("index")}
    for key in ("clothes",) if "clothes" in errors else ("outfit", "subject"):
        if 1 < errors[key].nunique() <= _MAX_SUBJECTS_PRINTED:
            rows = summarise(errors, [key]).to_dict("index")
            scores[f"By {key}"] = {", ".join(names): row for names, row in rows.items()}
    print_scores(scores)
    if faults:
        results.print(f"Skipped {len(faults)} clips:")
        print_faults(faults)
    if out is not None:
        write_shape_report(errors, title, out)
        results.print(printable(f"Report: {out.locate(REPORT)}"))


@app.command(epilog="Example: raybody evaluate silhouettes bodym")
def silhouettes(
    data: Annotated[str, Argument(help="ID_front.png, ID_side.png and a CSV of measurements.")],
    weights: options.Weights = None,
) -> None:
    """Girth errors and intervals from front and side masks, beside a regression's."""
    from raybody.evaluation.silhouettes import score_silhouettes
    from raybody.reconstruct import Reconstructor

    print_scores(score_silhouettes(Reconstructor(weights=weights), data))


@app.command(epilog="Example: raybody evaluate pose --data humaneva --ablations")
def pose(
    data: Annotated[
        str | None,
        Option(
            help="`renders`, or a folder with VideoPose3D's HumanEva-I files.",
            show_default="held-out CMU mocap",
        ),
    ] = None,
    count: Annotated[
        int | None, Option(min=10, help="Poses for each table.", show_default="2000; 200 renders")
    ] = None,
    noise: Annotated[
        float, Option(min=0, max=0.2, help="2D noise, as a share of body height.")
    ] = 0.015,
    with_ablations: Annotated[
        bool, Option("--ablations", help="Also `multiview` with steps left out.")
    ] = False,
    weights: options.Weights = None,
    backgrounds: options.Backgrounds = None,
    seed: options.Seed = 0,
) -> None:
    """3D errors of both pose methods on the 12 limb joints, beside a flat skeleton's."""
    from raybody.datasets.lifting_tests import read_humaneva
    from raybody.evaluation import pose as scoring
    from raybody.pose.estimator import PoseEstimator
    from raybody.rendering.backgrounds import Backgrounds
    from raybody.runtime import Runtime
    from raybody.synthesis.renders import RenderConfig
    from raybody.weights import Weights

    model = Weights.open(weights)
    if data == "renders":
        config = RenderConfig("test", backgrounds=Backgrounds.open(backgrounds))
        with progress_bar("people") as update:
            scores = scoring.score_renders(model, config, seed, count or 200, update)
    else:
        count, estimator = count or 2000, PoseEstimator(model, Runtime())
        tests = read_humaneva(data, count) if data else scoring.held_out_mocap(count, seed)
        lifters = scoring.both_methods(estimator)
        lifters |= scoring.ablations(estimator) if with_ablations else {}
        scores = scoring.score_lifting(lifters, tests, noise, seed)
    print_scores(scores)


@app.command(epilog="Example: raybody evaluate keypoints coco/annotations.json")
def keypoints(
    annotations: Annotated[str, Argument(help="COCO JSON, local or s3://, beside its photos.")],
    split: Annotated[
        str | None, Option(help="Only the images whose `split` field is this.")
    ] = None,
    people: options.People = "all",
    pose_method: options.PoseMethod = "learned",
    quality: options.Quality = "default",
    self_occlusion: Annotated[bool, Option(help="Turn it off for the paper's ablation.")] = True,
    weights: options.Weights = None,
) -> None:
    """People found, PCK at 0.2 torso, confidence and masks: from photos, and from true boxes."""
    from raybody.evaluation.photos import score_photos
    from raybody.reconstruct import Reconstructor
    from raybody.weights import Weights

    opened = Weights.open(weights)
    model = Reconstructor(
        people,
        weights=opened,
        pose_method=pose_method,
        quality=quality,
        self_occlusion=self_occlusion,
    )
    print_scores(score_photos(model, opened, annotations, split))
