"""A report names the event and the unit, and shows every label whole, at any width."""

import re
import warnings
from base64 import b64decode
from itertools import combinations
from xml.etree import ElementTree

import pytest
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from survnets import SurvnetsWarning, compare, simulate, write_report
from survnets.models import CoxPH
from survnets.report import html, style
from survnets.report.panel_figure import DESKTOP_WIDTH, PHONE_WIDTH
from survnets.report.wrapping import text_width, wrapped
from tests.support import mixed_table

pytestmark = pytest.mark.filterwarnings("ignore:Glyph", "ignore:No font here")
COLUMN = "number_of_positive_axillary_lymph_nodes_at_primary_surgery_by_central_review"
LEVEL = "低分化型の浸潤性乳管癌、核異型が高度なもの"
MODEL = "COX" * 20


def unbroken(text):
    return "".join(text.split())


def labels_of(figure):
    return {unbroken(text.get_text()) for text in figure.findobj(Text)}


def keep_sections(monkeypatch, *anchors):
    monkeypatch.setattr(html, "SECTIONS", [part for part in html.SECTIONS if part[0] in anchors])


@pytest.fixture(scope="module")
def result():
    X, y = mixed_table(200)
    X = X[["x0", "site"]].rename(columns={"x0": COLUMN}).replace({"west": LEVEL})
    models = {"cox": CoxPH(), MODEL: CoxPH(alpha=30)}
    return compare(models, X, y, cv=2, times=[6, 12, 18], by="site", explain=True)


@pytest.mark.parametrize("label", [COLUMN, LEVEL, MODEL, "two words " * 30, "a", ""])
def test_wrapping_keeps_every_letter_within_the_width(label):
    lines = wrapped(label, 1.0)
    assert unbroken(lines) == unbroken(label)
    assert text_width(lines) <= 1.0


def test_lines_end_between_words():
    assert wrapped("progesterone_receptor status", 1.0) == "progesterone_\nreceptor status"


def test_labels_are_whole_and_apart_on_a_desktop_and_on_a_phone(result, no_figures, tmp_path):
    write_report(result, tmp_path, event=LEVEL)
    assert {COLUMN, MODEL} <= labels_of(no_figures["importance"])
    assert LEVEL in labels_of(no_figures["partial_dependence_2"]) & labels_of(no_figures["curves"])
    for width in (DESKTOP_WIDTH, PHONE_WIDTH):
        for name, figure in no_figures.items():
            with rc_context(style.REPORT_STYLE):
                figure.arrange(width)
                renderer = FigureCanvasAgg(figure).get_renderer()
                boxes = [axes.get_tightbbox(renderer) for axes in figure.axes]
                boxes += [legend.get_window_extent(renderer) for legend in figure.legends]
            assert figure.get_figwidth() == width
            for box in boxes:
                assert figure.bbox.contains(*box.min), name
                assert figure.bbox.contains(*box.max), name
            assert not any(one.overlaps(other) for one, other in combinations(boxes, 2)), name


def test_a_phone_gets_its_own_figures_with_the_labels_as_text(result, tmp_path, monkeypatch):
    keep_sections(monkeypatch, "curves")
    page = write_report(result, tmp_path).read_text(encoding="utf-8")
    for attribute, inches in (("src", DESKTOP_WIDTH), ("srcset", PHONE_WIDTH)):
        svg = ElementTree.fromstring(b64decode(re.search(f'{attribute}="[^,]+,([^"]+)', page)[1]))
        assert float(svg.get("width").removesuffix("pt")) == pytest.approx(72 * inches)
        assert LEVEL in unbroken("".join(svg.itertext()))
    cards = re.findall('<table class="cards">.*?</table>', page, re.DOTALL)
    assert any('data-heading="O/E at 12"' in table for table in cards)


def test_the_event_and_the_unit_are_named(result, no_figures, tmp_path):
    page = write_report(result, tmp_path, event="relapse", unit="weeks").read_text(encoding="utf-8")
    assert "The event is “relapse”. Times are in weeks." in page
    assert "the column “risk” is the probability of having had the event, averaged" in page
    assert not re.search(r"\btime \d", page)
    for name in ("risk_groups", "curves"):
        assert {"Time(weeks)", "Freeoftheevent“relapse”"} <= labels_of(no_figures[name])
    assert "By12weeks" in labels_of(no_figures["calibration"])
    assert "Meanriskby12weeks" in labels_of(no_figures["partial_dependence"])


def test_an_axis_of_incidence_names_its_cause_and_holds_every_band(
    no_figures, tmp_path, monkeypatch
):
    keep_sections(monkeypatch, "curves")
    data = simulate(300, 5, n_causes=2, nonlinear=False)
    options = {"causes": ["relapse", "death"], "times": 10, "by": "x0", "explain": True}
    write_report(compare({"cox": CoxPH()}, data.X, data.y, cv=2, **options), tmp_path)
    for number, cause in enumerate(options["causes"], start=1):
        figure = no_figures[f"curves_cause_{number}"]
        assert f"Cumulativeincidenceof“{cause}”" in labels_of(figure)
        assert all(axes.dataLim.y1 <= axes.get_ylim()[1] for axes in figure.axes)


def test_missing_letters_give_one_warning_and_stay_text_in_svg(tmp_path):
    style._warn_once_of_missing_font.cache_clear()
    with rc_context(style.STYLE | {"font.family": "DejaVu Sans"}):
        figure = Figure((3, 1))
        figure.suptitle(LEVEL)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            style.save_figure(figure, tmp_path / "first")
            style.save_figure(figure, tmp_path / "second")
    assert [warning.category for warning in caught] == [SurvnetsWarning]
    assert "install Noto Sans CJK" in str(caught[0].message)
    assert LEVEL in "".join(ElementTree.parse(tmp_path / "first.svg").getroot().itertext())
