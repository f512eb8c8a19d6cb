"""Edits of a network from its diagram. `resolved` is the plan's resolved form of `scene`."""

from dataclasses import replace
from typing import TypedDict, Unpack

from gdexplorer.scene.edits import keep_architecture, keep_automatic_choices, move_start
from gdexplorer.scene.scene import Scene


class NetworkChanges(TypedDict, total=False):
    """The fields of a scene that `change_network` can set."""

    hidden: tuple[int, ...]
    activation: str
    init: str
    features: tuple[str, ...]


def change_network(scene: Scene, resolved: Scene, **changes: Unpack[NetworkChanges]) -> Scene:
    """Change the architecture or the features, and train again from new initial weights.

    Every other setting on screen is kept, so that only the change's effect is seen. A step size
    that trial runs chose for the user's own optimizer is chosen again.
    """
    scene = keep_automatic_choices(scene, resolved)
    scene = scene.with_every_run(start=None).with_view(axes=(0, 1), ranges=None)
    scene = replace(scene, start=None, iterations=resolved.iterations)
    return replace(keep_architecture(scene, resolved), **changes)


def resize_layer(scene: Scene, resolved: Scene, layer: int, change: int) -> Scene:
    """Add `change` units to hidden layer `layer`, which keeps at least one."""
    hidden = list(_get_hidden(scene, resolved))
    if layer >= len(hidden) or hidden[layer] + change < 1:
        return scene
    hidden[layer] += change
    return change_network(scene, resolved, hidden=tuple(hidden))


def add_layer(scene: Scene, resolved: Scene) -> Scene:
    """Append a hidden layer that is as wide as the last one."""
    hidden = _get_hidden(scene, resolved)
    return change_network(scene, resolved, hidden=(*hidden, hidden[-1]))


def remove_layer(scene: Scene, resolved: Scene) -> Scene:
    """Remove the last hidden layer, unless it is the only one."""
    hidden = _get_hidden(scene, resolved)
    return change_network(scene, resolved, hidden=hidden[:-1]) if len(hidden) > 1 else scene


def toggle_feature(scene: Scene, resolved: Scene, formula: str) -> Scene:
    """Remove the typed feature `formula`, or append it if the scene does not have it."""
    others = tuple(text for text in scene.features if text.strip() != formula)
    features = others if others != scene.features else (*others, formula)
    return change_network(scene, resolved, features=features)


def restart_from(scene: Scene, resolved: Scene, start: tuple[float, ...]) -> Scene:
    """Start the selected run at `start`, with the same architecture and step sizes."""
    return keep_architecture(move_start(scene, resolved, start), resolved)


def _get_hidden(scene: Scene, resolved: Scene) -> tuple[int, ...]:
    """Prefer the widths of `scene`, since `resolved` trails it during a series of clicks."""
    hidden = scene.hidden or resolved.hidden
    assert hidden
    return hidden
