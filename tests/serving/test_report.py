"""A labelling job's report, as a browser shows it."""

import pytest
from playwright.sync_api import expect

from raybody.io.storage import open_folder
from raybody.labelling.digest import Digest
from raybody.labelling.report import REPORT, Summary, _plot, write_report
from raybody.labelling.table import to_parquet
from raybody.records.person import Row

BROKEN_WORDS = """() => {
  const broken = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    for (const word of texts.currentNode.data.matchAll(/\\S+\\.jpg|\\w+/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      if (range.getClientRects().length > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


@pytest.fixture(scope="module")
def report(model, photos, tmp_path_factory):
    """Its address, and the table's rows."""
    folder = tmp_path_factory.mktemp("labels")
    source, out = open_folder(photos), open_folder(folder)
    file = max(source.files())
    rows = [
        model.predict_row(file.name, photos / file.name),
        model.predict_row("<script>alert(1)</script>.jpg", b""),
        *(model.predict_row(f"{'a-long-folder/' * 5}{n}.jpg", b"") for n in range(11)),
        *(Row(path=f"empty-{n:02}.jpg", status="no_person", model_id="") for n in range(13)),
    ]
    out.write("part", to_parquet(rows))
    digest = Digest()
    for some in (rows[:20], rows[20:]):
        digest.add(Digest.of(some, [file] * len(some), "part", picks=1))
    write_report(Summary(source, out, model.model_id, digest, 2, 0, 0, 0, 1.0), 1, model.body)
    return (folder / REPORT).as_uri(), rows


@pytest.mark.parametrize("width", [360, 1280])
def test_it_fits_the_screen_breaks_no_word_and_needs_no_other_file(tab, report, width):
    (page, addresses), (address, rows) = tab, report
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(address)
    expect(page.get_by_text(rows[1].path)).to_be_visible()
    assert page.evaluate("document.images[0].naturalHeight") == 640
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(BROKEN_WORDS) == []
    assert [one for one in addresses if not one.startswith("data:")] == [page.url]


def test_plots_can_be_in_imperial_units():
    name, plot = _plot("waist_cm", {38: 1, 50: 2}, "imperial")
    assert (name, plot["low"], plot["high"]) == ("waist_in", 30, 40)


def test_it_counts_the_files_that_it_does_not_name_and_its_code_lists_them(tab, report, capsys):
    (page, _), (address, rows) = tab, report
    page.goto(address)
    expect(page.get_by_text("empty-09.jpg")).to_be_visible()
    expect(page.get_by_role("link")).to_have_text(["2 more", "3 more"])
    exec(page.inner_text("pre"))
    listed = [line.split(",")[0] for line in capsys.readouterr().out.strip().splitlines()[1:]]
    assert listed == [row.path for row in rows[1:]]
