"""Shape errors as the paper's tables, with plots."""

import io
import re

import pandas as pd
from matplotlib.figure import Figure

from raybody.evaluation.shape import BASELINE, GIRTHS, slope, summarise
from raybody.export.spreadsheets import to_csv
from raybody.io.storage import Folder

REPORT = "report.md"
_TABLES = {
    "overall": (),
    "by_outfit": ("outfit",),
    "by_subject": ("subject",),
    "by_subject_and_outfit": ("subject", "outfit"),
}
_ERRORS = {"mpve_mm": "MPVE, mm", "scale_corrected_mm": "Scale-corrected MPVE, mm"}
_MAX_ROWS_SHOWN, _MAX_OUTFITS_PLOTTED = 60, 12


def write_shape_report(frames: pd.DataFrame, title: str, out: Folder) -> None:
    sections = [f"# Shape errors\n\n{_escaped(title)}."]
    for name, keys in _TABLES.items():
        table = summarise(frames, keys)
        out.write(f"{name}.csv", to_csv(table.reset_index()))
        sections.append(f"## {name.replace('_', ' ').capitalize()}")
        if not keys:
            sections.append(_markdown(table))
        elif len(table) // len(_models(frames)) > _MAX_ROWS_SHOWN:
            sections.append(f"See `{name}.csv`.")
        else:
            for error, caption in _ERRORS.items():
                sections += [f"{caption}:", _markdown(table[error].unstack()[_models(frames)])]
    for name, figure in (("errors", _plot_errors(frames)), ("sizes", _plot_sizes(frames))):
        figure.suptitle(title, parse_math=False)
        figure.savefig(picture := io.BytesIO(), format="png")
        out.write(f"{name}.png", picture.getvalue())
        sections.append(f"![{name}]({name}.png)")
    out.write(REPORT, "\n\n".join(sections).encode() + b"\n")


def _models(frames: pd.DataFrame) -> list[str]:
    return [*sorted(set(frames["model"]) - {BASELINE}), BASELINE]


def _plot_errors(frames: pd.DataFrame) -> Figure:
    figure, table = Figure((11, 4), layout="constrained"), summarise(frames, ["outfit"])
    for axes, (error, caption) in zip(figure.subplots(1, 2), _ERRORS.items(), strict=True):
        bars = table[error].unstack()[_models(frames)].head(_MAX_OUTFITS_PLOTTED)
        colours = [*(f"C{n}" for n in range(bars.shape[1] - 1)), "0.7"]
        bars.rename(lambda outfit: outfit.replace("$", r"\$")).plot.bar(
            ax=axes, rot=0, ylabel=caption, color=colours
        )
        axes.margins(y=0.3)
    return figure


def _plot_sizes(frames: pd.DataFrame) -> Figure:
    """A dot for each subject in each outfit."""
    figure = Figure((14, 4), layout="constrained")
    for axes, name in zip(figure.subplots(1, 4), (*GIRTHS, "bmi"), strict=True):
        true = f"true_{name}"
        for model in _models(frames)[:-1]:
            rows = frames[frames["model"] == model]
            dots = rows.groupby(["subject", "outfit"])[[true, name]].mean()
            axes.plot(dots[true], dots[name], ".", label=f"{model}, slope {slope(rows, name)}")
        ends = frames[true].min(), frames[true].max()
        axes.plot(ends, ends, color="0.3", linewidth=0.8)
        axes.axhline(frames[frames["model"] == BASELINE][name].mean(), color="0.7", label=BASELINE)
        axes.set(xlabel=f"true {name}", ylabel=f"predicted {name}")
        axes.legend()
    return figure


def _markdown(table: pd.DataFrame) -> str:
    table = table.reset_index()
    rows = [table.columns, *table.astype(object).where(table.notna(), "").to_numpy()]
    lines = ["| " + " | ".join(_escaped(str(cell)) for cell in row) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * table.shape[1] + "|", *lines[1:]])


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*|<>\[\]&$])", r"\\\1", " ".join(text.split()))
