"""A neural model's trained members as ``SurvivalModule``s, and as they are saved."""

from collections.abc import Mapping
from typing import Self

import torch
from torch import nn

from survnets.curves import Curves
from survnets.nn.architecture import (
    Architecture,
    Weights,
    load_stack_member,
    load_weights,
    own_backbones,
    weights_of,
)
from survnets.nn.backbones.body import body_of
from survnets.nn.examples import Examples
from survnets.nn.heads.base import Head
from survnets.nn.inference import embeddings
from survnets.nn.module import SurvivalModule
from survnets.nn.stack.ensemble import Ensemble
from survnets.records import Record


class ModuleEnsemble(Record, saved_as="module_ensemble"):
    """Networks of one ``architecture``. ``weights`` and ``heads`` have an entry for each member."""

    architecture: Architecture
    weights: list[Weights]
    heads: list[Head]

    @classmethod
    def of_stack(cls, ensemble: Ensemble, dropout: float) -> Self:
        """The same networks as those that the stack trained."""
        architecture = Architecture.of_stack(ensemble.network, dropout)
        weights = []
        for head, vector, moments in zip(
            ensemble.heads, ensemble.weights, ensemble.moments, strict=True
        ):
            with torch.random.fork_rng(devices=[]):
                body = architecture.body({})
                output_layer = architecture.output_layer(head)
            load_stack_member(body, output_layer, vector, moments)
            weights.append(weights_of(SurvivalModule(body, head, output_layer=output_layer)))
        return cls(architecture, weights, ensemble.heads)

    def modules(
        self, backbones: Mapping[str, nn.Module], loss_settings: Mapping[str, float]
    ) -> list[SurvivalModule]:
        """Each member anew, in evaluation mode, around copies of the user's ``backbones``."""
        architecture, modules = self.architecture, []
        for weights, head in zip(self.weights, self.heads, strict=True):
            with torch.random.fork_rng(devices=[]):  # the first weights are drawn, and not used
                body = architecture.body(own_backbones(architecture.inputs, backbones))
            output_layer = architecture.output_layer(head)
            module = SurvivalModule(body, head, output_layer=output_layer)
            module.loss_settings.update(loss_settings)
            load_weights(module, weights)
            module.fitted_head = head
            modules.append(module.eval())
        return modules


@torch.no_grad()
def outputs_of(module: SurvivalModule, examples: Examples, most_rows: int | None) -> torch.Tensor:
    """A member's outputs (rows, d_out) for all rows."""
    return module.output_layer(embeddings(body_of(module), examples, most_rows)) + module.start


def curves_of(module: SurvivalModule, examples: Examples, most_rows: int | None) -> Curves:
    """A member's curves for all rows."""
    return module.curves(outputs_of(module, examples, most_rows))
