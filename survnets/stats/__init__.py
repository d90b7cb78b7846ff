"""The classical analyses: functions that return records. Each is imported on first use."""

from survnets.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    Histories="histories",
    cox="cox_regression",
    cumulative_incidence="incidence_curve",
    doubling_times="growth",
    fine_gray="fine_gray_regression",
    gray_test="incidence_tests",
    kaplan_meier="survival_curve",
    logrank="rank_tests",
    markov="markov_model",
    pairwise_logrank="rank_tests",
    rmst_differences="survival_curve",
    survival_tree="tree_fit",
    wilcoxon="rank_tests",
)
