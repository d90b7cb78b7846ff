import pytest

from survnets.report import html


@pytest.fixture
def no_figures(monkeypatch):
    """They are still made, and kept here by name, but not drawn, which takes most of the time."""
    figures = {}

    def save(figure, stem):
        figures[stem.name] = figure
        stem.parent.mkdir(exist_ok=True)
        stem.with_suffix(".svg").touch()

    monkeypatch.setattr(html, "save_figure", save)
    monkeypatch.setattr(html, "rendered", lambda figure, file_format: b"")
    return figures
