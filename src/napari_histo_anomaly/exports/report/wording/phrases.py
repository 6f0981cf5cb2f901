"""Phrases that several parts of the report use."""

from collections.abc import Iterable
from datetime import datetime, timedelta, timezone
from typing import Protocol

from napari_histo_anomaly.models import Card


class _Entry(Protocol):
    """Anything stored that has an author and a time."""

    @property
    def reviewer(self) -> str: ...
    @property
    def at(self) -> datetime: ...


def time_text(moment: datetime) -> str:
    """Write a time in this computer's zone, with an offset that means the same everywhere."""
    local = moment.astimezone()
    return f"{local:%Y-%m-%d %H:%M} {timezone(local.utcoffset() or timedelta())}"


def author_text(entry: _Entry) -> str:
    """Say who made an entry, and when."""
    return f"{entry.reviewer}, {time_text(entry.at)}"


def limits_text(card: Card) -> str:
    """Join the limits on a model's card, after the model's title."""
    return f"Limits of the {card.kind.model_title.lower()}: {' '.join(card.limits)}"


def slides_text(names: Iterable[str]) -> str:
    """Name some slides, as in "Slide a.svs" or "Slides a.svs, b.svs"."""
    names = list(names)
    return f"{'Slide' if len(names) == 1 else 'Slides'} {', '.join(names)}"
