"""The classical analyses: functions that return records. Each is imported on first use."""

from survnets.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    cox="cox_regression",
    kaplan_meier="survival_curve",
    logrank="rank_tests",
    pairwise_logrank="rank_tests",
    rmst_differences="survival_curve",
    wilcoxon="rank_tests",
)
