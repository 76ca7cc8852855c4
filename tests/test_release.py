"""What a newcomer meets first: the wheel, the docs' examples and the help."""

import json
import re
import shlex
import subprocess
import sys
import zipfile

import pytest
import typer
from processes import ROOT

from raybody import errors
from raybody.cli.main import app

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_wheel_works_outside_the_checkout(run, photos, tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path)
    wheel = zipfile.ZipFile(*tmp_path.glob("*.whl"))
    files = (path for path in ROOT.glob("raybody/**/*.*") if "__pycache__" not in path.parts)
    assert {str(path.relative_to(ROOT)) for path in files} <= set(wheel.namelist())
    wheel.extractall(tmp_path)
    script = (
        "import os, raybody.cli.main as cli\n"
        "assert cli.__file__.startswith(os.getcwd())\n"
        f"cli.main('predict', {str(photos / 'skier.jpg')!r}, '--json')"
    )
    rows = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))
    assert rows[0]["status"] == "ok"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def commands(group=None, path=()):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield (*path, name), command


def test_every_command_that_the_docs_or_the_help_show_is_understood():
    known = dict(commands())
    shown = [command.epilog.removeprefix("Example: ") for command in known.values()]
    for page in PAGES:
        shown += "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
        shown += re.findall(r"`(raybody [^`]+ --[^`]+)`", page.read_text())
    lines = [shlex.split(line, comments=True) for line in shown]
    for words in (line[line.index("raybody") + 1 :] for line in lines if "raybody" in line[:2]):
        path = next(path for path in known if tuple(words[: len(path)]) == path)
        options = {name for one in known[path].params for name in one.opts + one.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= options, words


def test_the_docs_link_only_to_what_exists():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)


@pytest.mark.parametrize("code", blocks(ROOT / "docs/output.md", "python"))
def test_the_python_examples_run(code, monkeypatch):
    monkeypatch.chdir(ROOT)
    exec(code, names := {})
    assert "waist" in names or names["body"]().vertices.shape == (1, 6890, 3)


@pytest.fixture(scope="module")
def without_the_extra(tmp_path_factory):
    """An environment in which importing what the extra brings fails, in Ray's workers too."""
    folder = tmp_path_factory.mktemp("light")
    for name in errors._IN_THE_EXTRA:
        (folder / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    return {"PYTHONPATH": str(folder)}


def test_predicting_needs_no_extra(run, photos, tmp_path, without_the_extra):
    options = "--quality=best", "--pose-method=multiview", "--out", tmp_path
    run("raybody", "predict", photos / "skier.jpg", *options, env=without_the_extra)
    assert (tmp_path / "skier.0.glb").exists()


def test_labelling_at_the_best_quality_needs_no_extra(run, photos, tmp_path, without_the_extra):
    env = without_the_extra | {"RAYBODY_CACHE": str(tmp_path / "cache")}
    run("raybody", "label", photos, tmp_path / "out", "--quality=best", env=env)
    assert [one.name for one in (tmp_path / "cache").iterdir()] == ["compiled"]


@pytest.mark.parametrize("words", [("train", "pose"), ("predict", "--device=cuda", "me.jpg")])
def test_a_command_that_lacks_its_extra_says_how_to_install_it(run, without_the_extra, words):
    result = run("raybody", *words, env=without_the_extra, status=1)
    assert 'pip install "raybody[train]"' in result.stderr
