"""The estimators. Each is imported on first use, so only a network loads torch."""

from survnets.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    Blend="blend",
    CoxPH="cox",
    DeepHit="deephit",
    DeepSurv="deepsurv",
    FineGray="fine_gray",
    HazardNet="hazard_net",
    KaplanMeier="kaplan_meier",
    Model="base",
    NeuralModel="neural",
    Parametric="parametric",
    ParametricNet="parametric_net",
    ProportionalOdds="odds",
    PycoxDeepHit="pycox_adapters",
    PycoxDeepSurv="pycox_adapters",
    RandomSurvivalForest="forest",
    Range="space",
    Search="search",
    SksurvBoosting="sksurv_adapters",
    SksurvCoxnet="sksurv_adapters",
    SksurvForest="sksurv_adapters",
)
