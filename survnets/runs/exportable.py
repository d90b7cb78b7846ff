"""What a model must not hold or need, if it is to leave the place where it was trained."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from survnets.data.derived import source_column
from survnets.data.encoding import Encoding
from survnets.data.inputs import InputForm
from survnets.data.later import TrainingTable
from survnets.data.schema import Schema
from survnets.errors import SurvnetsError, listing, warn
from survnets.models.base import Model
from survnets.models.saving import read_saved
from survnets.records import Record
from survnets.settings import Settings
from survnets.trees.forest import Forest

_FEWEST_IN_A_GROUP = 5  # rows, whose median then stands for none of them


def within(value: Any) -> Iterator[Any]:
    """A value and all that it holds at any depth, such as a blend's members and their records."""
    yield value
    match value:
        case Settings() | Record():
            held = list(vars(value).values())
        case Mapping():
            held = list(value.values())
        case list() | tuple():
            held = list(value)
        case _:
            held = []
    for part in held:
        yield from within(part)


def refuse_own_code(saved: Path) -> None:
    """Refuse a saved model that needs a class of the user's, without loading it."""
    for part in within(read_saved(saved)[0]):
        match part:
            case {"users_class": str(name)} | {
                "class": "unsaved",
                "fields": {"section": {"dict": {"_target_": str(name)}}},
            }:
                raise SurvnetsError(
                    f"{saved.name} needs code of your own, {name}, and an export holds only that "
                    "of survnets. Export another model, with model=NAME, or call Run.predict in a "
                    "server of your own."
                )


def refuse_inputs(name: str, model: Model, table: TrainingTable) -> None:
    """Refuse a model that takes files or texts, as they are or through a pretrained model."""
    kinds = {part.kind for part in within(model) if isinstance(part, InputForm)} - {"sequence"}
    origins = set(map(source_column, model.schema_.extents)) if model.uses_features else set()
    if kinds or origins & set(table.settings["embed"] or ()):
        raise SurvnetsError(
            f"{name} takes inputs ({listing(table.settings['inputs'] or sorted(kinds))}). A server "
            "must not open the files that a request names, and an export holds no pretrained "
            "model. Export a model of the other columns, with model=NAME, or use survnets predict."
        )


def refuse_patients(name: str, model: Model, schema: Schema, n_rows: int) -> None:
    """Refuse a model from which rows or identifiers of its ``n_rows`` of training can be read."""
    for column, shares in schema.shares.items():
        if sum(share for share in shares if _is_few(share, n_rows)) > 0.5:
            raise SurvnetsError(
                f"Most labels of column '{column}' belong to very few rows, as identifiers do, and "
                "an export would list them. Merge them, or train without it, by data.drop."
            )
    for part in within(model):
        if isinstance(part, Encoding):
            _refuse_rows_in(part, name, schema, n_rows)


def warn_of_forest(name: str, model: Model) -> None:
    """A forest stores no row, but its leaves fence in the patients whose events they record."""
    if any(isinstance(part, Forest) for part in within(model)):
        warn(
            f"{name} holds a random forest, from whose leaves the features of the patients with "
            "an event can be worked out. Guard this export as you do the table. To publish a "
            "model, choose another with model=NAME, or train a blend with "
            "'model.blend.members=[hazard_net,coxnet,odds]'."
        )


def _refuse_rows_in(encoding: Encoding, name: str, schema: Schema, n_rows: int) -> None:
    if len(encoding.donors):
        raise SurvnetsError(
            f"{name} fills gaps by hot_deck, and so holds the training rows. Train it with "
            "encoder.categories=mode."
        )
    if (column := encoding.group_by) is None:
        return
    if column not in schema.shares:
        raise SurvnetsError(
            f"{name} holds the typical row for each number in '{column}', which may be one "
            "patient's own. Train it with that column in data.categorical, or without "
            "encoder.group_by."
        )
    if _is_few(min(filter(None, schema.shares[column])), n_rows):
        raise SurvnetsError(
            f"{name} holds the typical row of each group in '{column}', and that of a group with "
            f"fewer than {_FEWEST_IN_A_GROUP} rows is close to a patient's own. Merge the small "
            "groups, or train it without encoder.group_by."
        )


def _is_few(share: float, n_rows: int) -> bool:
    return round(share * n_rows) < _FEWEST_IN_A_GROUP
