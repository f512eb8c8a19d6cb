"""`gdexplorer list`. Each listing imports its registry lazily, so that commands start quickly."""

from collections.abc import Callable

import click


def _describe_functions() -> dict[str, str]:
    from gdexplorer.problems.landscapes import LANDSCAPES

    return {name: f"{entry.formula}  ({entry.title})" for name, entry in LANDSCAPES.items()}


def _describe_data() -> dict[str, str]:
    from gdexplorer.data.datasets import DATA_SETS

    return {name: f"{entry.description} [{entry.credit}]" for name, entry in DATA_SETS.items()}


def _describe_losses() -> dict[str, str]:
    from gdexplorer.problems.losses import LOSSES

    return {name: entry.description for name, entry in LOSSES.items()}


def _describe_optimizers() -> dict[str, str]:
    from gdexplorer.optimizers.registry import OPTIMIZERS

    return {
        name: entry.description
        + "".join(f" {each.name}={each.default:g}" for each in entry.hyperparameters)
        for name, entry in OPTIMIZERS.items()
    }


def _describe_schedules() -> dict[str, str]:
    from gdexplorer.optimizers.schedules import SCHEDULES

    return {name: f"{entry.title}: step × {entry.factor}" for name, entry in SCHEDULES.items()}


def _describe_lessons() -> dict[str, str]:
    from gdexplorer.lessons.registry import get_bundled_lessons

    return {
        name: f"{entry.title}. {entry.summary}" for name, entry in get_bundled_lessons().items()
    }


_LISTINGS: dict[str, Callable[[], dict[str, str]]] = {
    "functions": _describe_functions,
    "data": _describe_data,
    "losses": _describe_losses,
    "optimizers": _describe_optimizers,
    "schedules": _describe_schedules,
    "lessons": _describe_lessons,
}


@click.command("list")
@click.argument("kind", type=click.Choice(list(_LISTINGS), case_sensitive=False))
def list_command(kind: str) -> None:
    """List the available entries of one kind, one per line, with the name first."""
    entries = _LISTINGS[kind]()
    width = max(map(len, entries))
    for name, description in entries.items():
        click.echo(f"{name:{width}}  {description}")
