"""How often the gate stops a table with nothing wrong in it.

python -m benchmarks.false_alarms
"""

import re
from collections import Counter

import numpy as np
import pandas as pd

from benchmarks.common import sized
from survnets import SurvnetsError
from survnets.data import Source
from survnets.study.leakage import audit

N_TABLES, N_MUTATION_TABLES, N_MUTATIONS = sized((200, 20, 20_000), tiny=(3, 1, 200))


def outcome(rng: np.random.Generator, log_risk: np.ndarray) -> dict[str, np.ndarray]:
    """Times in days, months or whole years, with the study's end as a cause of ties."""
    scale = rng.choice([3.0, 40.0, 1200.0])
    time = rng.exponential(scale / np.exp(log_risk))
    end = np.minimum(rng.exponential(scale * rng.uniform(0.5, 6), len(time)), 2.5 * scale)
    seen = np.minimum(time, end)
    rounded = np.ceil(seen) if rng.random() < 0.7 else seen.round(2)
    return {"time": rounded, "event": (time <= end).astype(int)}


def clean_table(seed: int) -> pd.DataFrame:
    """A table with ordinary oddities: old ages, long tails, twins' codes and rare labels."""
    rng = np.random.default_rng(seed)
    n = 2 * int(rng.choice([30, 60, 120, 400, 1500]))
    age = np.clip(rng.normal(rng.uniform(55, 85), rng.uniform(6, 14), n).round(), 18, 99)
    sites = ["north", "south", "St. Mary", "St Luke", "other", "n.o.s."]
    table = {
        "code": [f"TW-{row // 2:04}-{'AB'[row % 2]}" for row in range(n)],
        "age": age,
        "sex": rng.choice(["female", "male"], n),
        "site": rng.choice(sites, n, p=[0.5, 0.4, 0.07, 0.02, 0.005, 0.005]),
        "receptor": rng.choice(["ER+", "ER-", "ER+/-"], n, p=[0.7, 0.29, 0.01]),
        "eye": rng.choice(["OS", "OD"], n),
        "saturation": np.minimum(rng.normal(96, 3, n).round(), 100),
        "crp": rng.lognormal(2.5, 1.2, n).round(),
        "nodes": rng.negative_binomial(1, 0.25, n),
        "weight_change": rng.normal(0, 4, n).round(),
        "months_since_diagnosis": rng.poisson(2, n),
        "mother_alive": rng.integers(0, 2, n),
    }
    frame = pd.DataFrame(table | outcome(rng, (age - age.mean()) / 25))
    return frame.sort_values("time") if rng.random() < 0.3 else frame


def mutation_table(seed: int) -> pd.DataFrame:
    """Rare mutations that have nothing to do with the outcome."""
    rng = np.random.default_rng(seed)
    mutated = rng.random((300, N_MUTATIONS)) < rng.uniform(0.005, 0.1, N_MUTATIONS)
    return (
        pd.DataFrame(mutated.astype(np.int8))
        .add_prefix("gene")
        .assign(**outcome(rng, np.zeros(300)))
    )


def refusal(frame: pd.DataFrame) -> str | None:
    """The first words of what would stop ``train``, without its numbers."""
    try:
        table = Source(frame=frame).read()
        table.cohort()
        audit(table.X, table.y).require_clean()
    except SurvnetsError as error:
        return re.sub(r"\d+", "N", str(error))[:80]
    return None


def main() -> None:
    for make, count in ((clean_table, N_TABLES), (mutation_table, N_MUTATION_TABLES)):
        stops = Counter(filter(None, (refusal(make(seed)) for seed in range(count))))
        print(f"{make.__name__}: {stops.total()} of {count} are stopped")
        for words, n_stops in stops.most_common():
            print(f"  {n_stops:4}  {words}")


if __name__ == "__main__":
    main()
