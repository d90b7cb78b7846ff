"""The layers of a user's backbone that are to stay as they are while the others train."""

from torch import nn


def keep_frozen_layers(given: nn.Module, copy: nn.Module) -> None:
    """Put the layers of ``copy`` in evaluation mode where ``given`` has them so, and frozen.

    The mode alone says nothing, since a pretrained model arrives wholly in it.
    """
    if _is_frozen(given):
        copy.eval()
        return
    copies = dict(copy.named_children())
    # Then a layer without weights, such as a dropout, was put in that mode together with them.
    has_frozen_part = given.training and any(map(_is_frozen, given.children()))
    for name, layer in given.named_children():
        if has_frozen_part and _is_at_rest(layer):
            copies[name].eval()
        else:
            keep_frozen_layers(layer, copies[name])


def _is_at_rest(layer: nn.Module) -> bool:
    is_evaluating = not any(part.training for part in layer.modules())
    return is_evaluating and not any(weights.requires_grad for weights in layer.parameters())


def _is_frozen(layer: nn.Module) -> bool:
    return _is_at_rest(layer) and bool(list(layer.parameters()))
