"""A model's settings as its run shows them: only values that its fits used."""

from typing import Any

from survnets.config import as_config
from survnets.models.base import Model
from survnets.models.search import Search
from survnets.study.searches import space_of


def fixed_settings(model: Model) -> dict[str, Any]:
    """The settings that no search decides, also of a blend's members."""
    config = as_config(model)
    if isinstance(model, Search):
        searched = space_of(model)
        inner = fixed_settings(model.model)
        del config["model"], config["_target_"]
        return {key: inner[key] for key in inner if key not in searched} | {"search": config}
    if model.parts:
        config["members"] = {name: fixed_settings(part) for name, part in model.parts.items()}
    return config


def chosen_settings(fitted: Model) -> dict[str, Any]:
    """What a fitted model's searches chose, under the keys that ``fixed_settings`` leaves out."""
    if isinstance(fitted, Search):
        return chosen_settings(fitted.best_model_) | as_config(fitted.best_params_)
    members = getattr(fitted, "members_", {})
    by_member = {name: chosen_settings(member) for name, member in members.items()}
    chosen = {name: settings for name, settings in by_member.items() if settings}
    return {"members": chosen} if chosen else {}
