"""Figures and the HTML report."""

from survnets.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(__name__, describe_verdict="verdict", write_report="html")
