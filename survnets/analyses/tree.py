"""One survival tree for each group."""

import numpy as np
import pandas as pd

from survnets.analyses.base import Analysis, Findings, Sample
from survnets.report.survival_figures import survival_figure
from survnets.report.tree_figures import pruning_figure, tree_figure
from survnets.settings import Share
from survnets.stats.survival_curve import SurvivalCurve, kaplan_meier
from survnets.stats.tree_fit import SurvivalTree, TreeSettings, survival_tree

_NOTES = [
    "The relative rate is observed over expected events, each plus one; 1 is the whole tree's.",
    "Cuts and groups were chosen on these rows, so their curves differ more than in new patients.",
]


class TreeAnalysis(Analysis, TreeSettings):
    """Neighbouring leaves are joined until their log-rank p-value is at most ``group_p_value``."""

    group_p_value: Share = 0.05

    def run(self, sample: Sample) -> Findings:
        notes, figures, metrics = list(_NOTES), {}, {}
        parts: dict[str, dict[str, pd.DataFrame]] = {}
        time = sample.source.time
        for label, tree in sample.each_group(self._fit, notes).items():
            title, leaves = sample.title(label), tree.curves()
            groups = tree.risk_groups(self.group_p_value)
            joined = {
                f"Group {number}": kaplan_meier(np.concatenate([leaves[leaf].y for leaf in group]))
                for number, group in enumerate(groups, start=1)
            }
            for name, table in _tables(tree, groups, list(joined.values())).items():
                parts.setdefault(name, {})[label] = table
            drawn = {"tree": tree_figure(tree, groups, time, title)}
            if len(leaves) > 1:
                named = {f"Leaf {leaf}": curve for leaf, curve in leaves.items()}
                drawn["leaves"] = survival_figure(named, time, title)
                drawn["risk_groups"] = survival_figure(joined, time, title)
            else:
                notes.append(
                    f"{title or 'The tree'}: no split is worth keeping. To see some all the same, "
                    "set analysis.prune=none and analysis.complexity=0."
                )
            if len(tree.pruning) > 1:
                drawn["pruning"] = pruning_figure(tree.pruning, title)
            figures |= {sample.named(name, label): figure for name, figure in drawn.items()}
            metrics[sample.named("leaves", label)] = float(len(leaves))
        tables = {name: sample.stacked(own) for name, own in parts.items()}
        return Findings(tables, figures, notes, metrics, unprinted=("curves",))

    def _fit(self, sample: Sample) -> SurvivalTree:
        settings = {name: getattr(self, name) for name in TreeSettings.defaults()}
        ids = sample.source.read_ids(sample.cells)
        return survival_tree(sample.X, sample.y, groups=ids, **settings)


def _tables(
    tree: SurvivalTree, groups: list[list[int]], group_curves: list[SurvivalCurve]
) -> dict[str, pd.DataFrame]:
    nodes, curves, rules = tree.summary(), tree.curves(), tree.rules()
    leaves = [
        {
            "leaf": leaf,
            "risk_group": number,
            "rule": rules[leaf],
            **nodes.loc[leaf, ["n", "events", "relative_rate"]],
            "median": curves[leaf].median(),
        }
        for number, group in enumerate(groups, start=1)
        for leaf in group
    ]
    risk_groups = pd.concat([curve.summary() for curve in group_curves], ignore_index=True)
    risk_groups.insert(0, "leaves", [", ".join(map(str, group)) for group in groups])
    risk_groups.insert(0, "risk_group", risk_groups.index + 1)
    steps = pd.concat({leaf: curve.table() for leaf, curve in curves.items()}, names=["leaf"])
    return {
        "nodes": nodes.reset_index(),
        "leaves": pd.DataFrame(leaves),
        "risk_groups": risk_groups,
        "pruning": tree.pruning,
        "curves": steps.reset_index(0),
    }
