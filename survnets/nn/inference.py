"""Running a trained body over many rows, in bounded memory."""

import pandas as pd
import torch
from torch import Tensor

from survnets.data.inputs import Input
from survnets.nn.backbones.body import Body, collate
from survnets.nn.examples import Examples
from survnets.outcome import Floats

_ROWS_AT_A_TIME = 256


@torch.no_grad()
def branch_outputs(body: Body, examples: Examples, name: str, most_rows: int | None) -> Tensor:
    """One input's backbone on every row. A file that several rows name passes it only once."""
    positions, cells = pd.factorize(pd.Series(examples.inputs[name], dtype=object))
    size = min(most_rows or _ROWS_AT_A_TIME, examples.rows_at_a_time)
    branch = body.branch(name)
    parts = [cells[start : start + size] for start in range(0, len(cells), size)]
    outputs = [branch(examples.items(name, list(part))) for part in parts]
    return torch.cat([*outputs, branch([None])])[positions]  # an empty cell has the position -1


@torch.no_grad()
def embeddings(body: Body, examples: Examples, most_rows: int | None = None) -> Tensor:
    """The body's outputs (rows, width) for all rows."""
    body.eval()
    outputs = [branch_outputs(body, examples, name, most_rows) for name in body.names]
    size = most_rows or _ROWS_AT_A_TIME
    parts = [slice(start, start + size) for start in range(0, len(examples) or 1, size)]
    joined = [
        body.join(examples.table[rows], [output[rows] for output in outputs]) for rows in parts
    ]
    return torch.cat(joined)


@torch.no_grad()
def attention(body: Body, examples: Examples, name: str) -> list[Floats | None]:
    """For each row, the weight of each instance of its bag, or None if it has no bag."""
    branch = body.eval().branch(name)

    def of_bag(cell: Input) -> Floats:
        arguments = collate(examples.items(name, [cell]), branch.form, body.like)
        return branch.backbone.attention(*arguments)[0].cpu().numpy()  # type: ignore[operator]

    return [None if cell is None else of_bag(cell) for cell in examples.inputs[name]]
