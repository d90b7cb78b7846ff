"""Cross-validated comparison, what is worked out from it, and the folder that holds the results."""

from survnets.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    Comparison="results",
    HeldOut="held_out",
    audit="leakage",
    balance="description",
    characteristics="description",
    compare="comparison",
    curve_spreads="explanations",
    evaluate="external",
    follow_up_quartiles="description",
    influential_columns="importance",
    mean_curves="explanations",
    mean_dependence="explanations",
    mean_importance="explanations",
    n_parameters="description",
    partial_dependence="importance",
    permutation_importance="importance",
    refit_inflation="intervals",
    subgroups_of="subgroups",
)
