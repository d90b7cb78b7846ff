"""What a model asks of the hardware. Only one that holds a network makes this load torch."""

from collections.abc import Iterable, Iterator
from typing import Any

from survnets.models.base import Model
from survnets.models.recalibrated import Frozen


def models_within(model: Model) -> Iterator[Model]:
    """The model, and all that it fits in turn, such as a blend's members or a search's model."""
    yield model
    if isinstance(model, Frozen):  # its model is fitted already, wherever that was
        return
    wrapped = [value for value in model.get_params(deep=False).values() if isinstance(value, Model)]
    for inner in (*model.parts.values(), *wrapped):
        yield from models_within(inner)


def accelerator_of(model: Model) -> str:
    """``auto``, ``cpu`` or ``gpu``: where the model itself trains, apart from those within it."""
    asked = _trainer_of(model).get("accelerator", getattr(model, "accelerator", "cpu"))
    return "gpu" if asked == "cuda" else asked


def accelerators(models: Iterable[Model]) -> set[str]:
    """Those of the models, and of all within them."""
    return {accelerator_of(inner) for model in models for inner in models_within(model)}


def may_use_a_card(model: Model) -> bool:
    """Whether the model, or one within it, trains on a GPU if there is one."""
    return accelerators([model]) != {"cpu"}


def chosen_devices(model: Model) -> Any:
    """The ``trainer.devices`` of a model that asks for several or for certain ones; or None."""
    asked = (_trainer_of(inner).get("devices", 1) for inner in models_within(model))
    return next((devices for devices in asked if devices != 1), None)


def training_device(model: Model) -> str:
    """Where this process trains the model: ``cpu``, or a card as in ``cuda:1 (NAME)``."""
    if not may_use_a_card(model):
        return "cpu"
    from survnets.nn.device import choose_device, describe_device

    device = choose_device("gpu" if "gpu" in accelerators([model]) else "auto")
    if (devices := chosen_devices(model)) is not None:
        return f"{device.type} (devices={devices})"
    return describe_device(device)


def _trainer_of(model: Model) -> dict[str, Any]:
    return dict(getattr(model, "trainer", None) or {})
