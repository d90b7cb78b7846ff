"""The networks and the training loop that a researcher would write around torchsurv's Cox loss."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor, nn
from torchsurv.loss.cox import neg_partial_log_likelihood

from survnets.outcome import Bools, Floats

D_EMBEDDING, BATCH_SIZE = 32, 64


def small_cnn() -> nn.Module:
    """Make a network that embeds grey images of 32 x 32 pixels."""
    layers: list[nn.Module] = []
    for d_in, d_out in ((1, 16), (16, 32)):
        layers += [nn.Conv2d(d_in, d_out, kernel_size=4, stride=2, padding=1), nn.ReLU()]
    layers += [nn.MaxPool2d(2), nn.Flatten(), nn.Dropout(0.3)]
    return nn.Sequential(*layers, nn.Linear(32 * 4 * 4, D_EMBEDDING), nn.ReLU())


class AttentionPooling(nn.Module):
    """Embeds bags of (row, patch, 64) as a weighted mean of their patches' embeddings."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Linear(64, D_EMBEDDING)
        self.attention = nn.Sequential(nn.Linear(D_EMBEDDING, 16), nn.Tanh(), nn.Linear(16, 1))

    def forward(self, bags: Tensor, is_patch: Tensor | None = None) -> Tensor:
        if is_patch is None:
            is_patch = bags.any(dim=2)  # the padding is zeros
        patches = self.embedding(bags).relu()
        logits = self.attention(patches).masked_fill(~is_patch.unsqueeze(2), -torch.inf)
        return (logits.softmax(dim=1) * patches).sum(dim=1)


@dataclass(frozen=True)
class Tensors:
    """A table of ``digits.Patients``, with all its files in memory."""

    files: Tensor
    age: Tensor
    time: Tensor
    event: Tensor

    @classmethod
    def read(cls, path: Path) -> Self:
        table = pd.read_csv(path)
        files = [_read_file(path.parent / name) for name in table["file"]]
        return cls(
            files=nn.utils.rnn.pad_sequence(files, batch_first=True),
            age=torch.tensor((table[["age"]].to_numpy() - 60) / 10, dtype=torch.float32),
            time=torch.tensor(table["time"].to_numpy(), dtype=torch.float32),
            event=torch.tensor(table["event"].to_numpy() == 1),
        )


def train_by_hand(
    backbone: nn.Module, data: Tensors, is_training: Bools, max_epochs: int, patience: int
) -> Floats:
    """Train, stop on a fifth of the training rows, and give the log risk of every row."""
    head = nn.Linear(D_EMBEDDING + 1, 1)
    network = nn.ModuleList([backbone, head])
    optimizer = torch.optim.AdamW(network.parameters(), lr=0.003, weight_decay=0.05)
    rows = _shuffled(torch.tensor(np.flatnonzero(is_training)))
    validation, training = rows.tensor_split([len(rows) // 5])

    def log_risk(batch: Tensor | slice) -> Tensor:
        return head(torch.hstack([backbone(data.files[batch]), data.age[batch]])).squeeze(1)

    def loss(batch: Tensor) -> Tensor:
        return neg_partial_log_likelihood(log_risk(batch), data.event[batch], data.time[batch])

    lowest, best_epoch = np.inf, 0
    for epoch in range(max_epochs):
        network.train()
        for batch in _shuffled(training).tensor_split(len(training) // BATCH_SIZE):
            optimizer.zero_grad()
            loss(batch).backward()
            optimizer.step()
        network.eval()
        with torch.no_grad():
            validation_loss = loss(validation).item()
        if validation_loss < lowest:
            lowest, best_epoch = validation_loss, epoch
            best_weights = copy.deepcopy(network.state_dict())
        if epoch >= best_epoch + patience:
            break
    network.load_state_dict(best_weights)
    with torch.no_grad():
        return log_risk(slice(None)).numpy()


def _read_file(path: Path) -> Tensor:
    if path.suffix == ".npy":
        return torch.tensor(np.load(path))
    return torch.tensor(np.asarray(Image.open(path))[None] / 255, dtype=torch.float32)


def _shuffled(rows: Tensor) -> Tensor:
    return rows[torch.randperm(len(rows))]
