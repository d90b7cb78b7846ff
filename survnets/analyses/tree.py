"""One survival tree for each group."""

import numpy as np
import pandas as pd

from survnets.analyses.base import GroupAnalysis
from survnets.analyses.findings import Findings
from survnets.analyses.sample import Sample
from survnets.errors import warn
from survnets.report.survival_figures import survival_figure
from survnets.report.tables import stacked
from survnets.report.tree_figures import pruning_figure, tree_figure
from survnets.settings import Share
from survnets.stats.survival_curve import SurvivalCurve, kaplan_meier
from survnets.stats.tree_fit import SurvivalTree, TreeSettings, survival_tree

_NOTES = [
    "The relative rate is observed over expected events, each plus one; 1 is the whole tree's.",
    "Cuts and groups were chosen on these rows, so their curves differ more than in new patients.",
    "A median of inf is not reached.",
]


class TreeAnalysis(GroupAnalysis, TreeSettings):
    """One pruned tree, with its rules and risk groups. It takes the ``TreeSettings`` too.

    Args:
        group_p_value: Leaves that are neighbours in risk are joined until all groups differ by
            this log-rank p-value.
    """

    group_p_value: Share = 0.05

    needs_independent_rows = False
    shared_tables = ("nodes", "leaves", "risk_groups", "pruning")
    shared_figures = ("tree", "leaves", "risk_groups", "pruning")

    def run_group(self, sample: Sample) -> Findings:
        """Grow and prune the tree, and join its leaves into risk groups."""
        settings = {name: getattr(self, name) for name in TreeSettings.defaults()}
        patients = sample.patients if sample.has_repeats else None
        tree = survival_tree(sample.predictors(None), sample.y, groups=patients, **settings)
        leaves = tree.curves()
        groups = tree.risk_groups(self.group_p_value)
        joined = {
            f"Group {number}": kaplan_meier(np.concatenate([leaves[leaf].y for leaf in group]))
            for number, group in enumerate(groups, start=1)
        }
        time_label, title = sample.time_label, sample.heading
        figures = {"tree": tree_figure(tree, groups, time_label, title)}
        if len(leaves) > 1:
            named = {f"Leaf {leaf}": curve for leaf, curve in leaves.items()}
            figures["leaves"] = survival_figure(named, time_label, title)
            figures["risk_groups"] = survival_figure(joined, time_label, title)
        else:
            warn(
                "No split is worth keeping. To see some all the same, set analysis.prune=none and "
                "analysis.complexity=0."
            )
        if len(tree.pruning) > 1:
            figures["pruning"] = pruning_figure(tree.pruning, title)
        tables = _tables(tree, groups, list(joined.values()))
        leaves_by_line = {
            "nodes": [[below.number for below in branch.walk()] for branch in tree.branches],
            "leaves": [[leaf] for group in groups for leaf in group],
            "risk_groups": groups,
        }
        leaf_of_row = np.zeros(len(sample), int)
        leaf_of_row[tree.used] = tree.leaves
        for name, lines in leaves_by_line.items():
            members = [np.isin(leaf_of_row, numbers) for numbers in lines]
            tables[name] = sample.with_patients(tables[name], members)
        return Findings(tables, figures, _NOTES, {"leaves": len(leaves)}, unprinted=("curves",))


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
    return {
        "nodes": nodes.reset_index(),
        "leaves": pd.DataFrame(leaves),
        "risk_groups": risk_groups,
        "pruning": tree.pruning,
        "curves": stacked({leaf: curve.table() for leaf, curve in curves.items()}, "leaf"),
    }
