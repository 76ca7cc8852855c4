"""`raybody label`."""

from typing import Annotated

from typer import Argument, Option

from raybody.cli import options
from raybody.cli.output import notify, print_faults, print_fields, progress_bar, results
from raybody.errors import RaybodyError

_CAUSES_SHOWN = 3


def label(
    src: Annotated[str, Argument(help="A folder or s3:// prefix of images, searched in depth.")],
    out: Annotated[str, Argument(help="A folder or s3:// prefix for the Parquet table.")],
    people: options.People = "all",
    pose_method: options.PoseMethod = "learned",
    quality: options.Quality = "default",
    subjects: Annotated[
        str | None, Option(help="A CSV of path, subject, height, weight and sex, to fuse by.")
    ] = None,
    weights: options.Weights = None,
    endpoint: Annotated[
        str | None, Option(help="A raybody server's URL, whose models then do the work.")
    ] = None,
    workers: Annotated[
        int | None,
        Option(min=1, help="At most this many.", show_default="four per GPU, or one per CPU"),
    ] = None,
    previews: Annotated[int, Option(min=0, max=200, help="At most this many pictures.")] = 24,
    device: options.ClusterDevice = "auto",
    prune: Annotated[
        bool, Option("--prune", help="Allow deleting many rows whose images or subjects are gone.")
    ] = False,
    boxes: Annotated[
        str | None,
        Option(help="COCO JSON or Parquet with your own boxes, keypoints and focal lengths."),
    ] = None,
    masks: Annotated[bool, Option("--masks", help="Store each person's mask.")] = False,
    videos: Annotated[
        bool, Option("--videos", help="Track the people in SRC's videos, and skip its images.")
    ] = False,
    body: options.Body = None,
    units: options.Units = "metric",
    verbose: options.Verbose = False,
) -> None:
    """Write a table with a row per image or video. Run it again to resume or to take in changes."""
    from raybody.labelling.digest import mixed_devices, rows_by_device
    from raybody.labelling.job import LabelConfig, label_folder
    from raybody.labelling.table import PREVIEWS, REPORT, SUBJECTS

    config = LabelConfig(
        source=src,
        out=out,
        people=people,
        pose_method=pose_method,
        quality=quality,
        subjects=subjects,
        weights=weights,
        workers=workers,
        previews=previews,
        device=device,
        verbose=verbose,
        endpoint=endpoint,
        prune=prune,
        body=body,
        units=units,
        boxes=boxes,
        masks=masks,
        videos=videos,
    )
    try:
        with progress_bar(f"{config.medium.name}s") as update:
            summary = label_folder(config, update, notify)
    except KeyboardInterrupt, SystemExit:
        notify("Stopped. Run the same command again to go on.")
        raise
    counts, table, dropped = summary.digest.counts, summary.out, summary.dropped_subjects
    why_dropped = "not in --subjects" if subjects else "whose photos changed; give --subjects again"
    results.print(f"Labelled {summary.labelled} {summary.medium}s in {summary.seconds:.0f} s.")
    print_fields(
        {
            "rows in the table": summary.digest.rows,
            "from earlier runs": max(summary.digest.rows - summary.labelled, 0) or None,
            "ok": f"{counts['ok']} ({counts['people']} people)",
            "no_person": counts["no_person"],
            "error": counts["error"],
            "read only in part": counts["truncated"] or None,
            "annotations with no body": counts["unanswered"] or None,
            "children, skipped": counts["children"] or None,
            "other files, skipped": summary.other_files or None,
            "rows deleted": summary.dropped_images or None,
            "damaged parts, replaced": summary.damaged_parts or None,
            "device": rows_by_device(summary.digest.devices) or None,
            "table": table,
            "subjects": f"{summary.subjects} in {table / SUBJECTS}" if summary.subjects else None,
            "subjects dropped": f"{dropped}, {why_dropped}" if dropped else None,
            "previews": table / PREVIEWS if previews and summary.digest.sample else None,
            "report": table.locate(REPORT),
        }
    )
    if summary.digest.causes:
        results.print("The commonest errors, with an example of each:")
        causes = summary.digest.causes.most_common(_CAUSES_SHOWN)
        print_faults({summary.digest.examples[cause][0]: cause for cause, _ in causes})
    if summary.digest.unanswered:
        results.print("Some annotations that got no body. The `skipped` column has all:")
        print_faults(dict(summary.digest.unanswered[:_CAUSES_SHOWN]))
    if warning := mixed_devices(summary.digest.devices):
        notify(warning)
    if counts["unfetched"]:
        raise RaybodyError(
            f"{counts['unfetched']} {summary.medium}s could not be fetched or labelled. Each keeps "
            "its earlier row, or has one that says why. Run the same command again to retry them."
        )
