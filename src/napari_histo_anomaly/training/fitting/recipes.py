"""Recipes: TOML files that hold every setting of a training run."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import AfterValidator, Field, ValidationError

from napari_histo_anomaly.errors import DataError
from napari_histo_anomaly.geometry import PLAUSIBLE_MPP
from napari_histo_anomaly.models.card import Card, Strict, require_centred_patch
from napari_histo_anomaly.storage import read_limited

# A wheel carries the recipes inside the package; a checkout keeps them in resources/.
_FOLDERS = (Path(__file__).parent / "recipes", Path(__file__).parents[4] / "resources" / "recipes")
_MAX_BYTES = 1 << 16


class Schedule(Strict):
    """How long a network trains, in what batches and how fast."""

    epochs: float = Field(ge=0)
    batch: int = Field(gt=1)
    learning_rate: float = Field(gt=0)
    weight_decay: float = Field(default=0, ge=0)
    bfloat16: bool = False
    """Whether a teacher or a detector trains in bfloat16 on hardware that has it."""


class CardSettings(Strict):
    """The settings that only go into the model's card. Changing them never repeats the training."""

    threshold: float = Field(gt=0, lt=1)
    smoothing_um: float = Field(default=0, ge=0, le=500)
    outline_level: float | None = Field(default=None, gt=0, lt=1)
    outline_offset_um: float = 0
    size_accuracy_um: float = Field(default=50, ge=0)
    max_findings: int | None = Field(default=None, gt=0)
    limits: tuple[str, ...] = ()


class Recipe(Strict):
    """The settings that every training has. Each kind of model adds its own."""

    seed: int = Field(default=0, ge=0)
    mpp: float = Field(ge=PLAUSIBLE_MPP[0], le=PLAUSIBLE_MPP[1])

    def new_card(self, shape: Any, **fields: Any) -> Card:
        """Make the card of a network of this shape that was trained by this recipe."""
        sizes = {"patch_px": shape.patch_px, "stride_px": shape.stride_px, "channels": shape.channels}
        settings = self.model_dump(exclude={"network", "card"})
        return Card(network=shape.model_dump(), mpp=self.mpp, recipe=settings, **sizes, **fields)


SCANNABLE = AfterValidator(require_centred_patch)
"""Refuses, before any training, a network that a scan could not use."""

AnyRecipe = TypeVar("AnyRecipe", bound=Recipe)


def read_recipe(kind: type[AnyRecipe], name_or_path: str | Path, changes: dict[str, Any] | None = None) -> AnyRecipe:
    """Read and check a bundled recipe by its name, or a file.

    `changes` replaces values, named like "schedule.epochs".
    """
    settings = recipe_settings(name_or_path)
    for name, value in (changes or {}).items():
        *sections, key = name.split(".")
        table = settings
        for section in sections:
            table = table.setdefault(section, {})
            if not isinstance(table, dict):
                raise DataError(f'"{section}" is not a section of the recipe {name_or_path}.')
        table[key] = value
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        problems = "; ".join(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
        raise DataError(f"The recipe {name_or_path} cannot be used here. {problems}.") from error


def recipe_settings(name_or_path: str | Path) -> dict[str, Any]:
    """Read a bundled recipe or a file as plain tables, without checking them."""
    bundled = {path.stem: path for folder in _FOLDERS for path in folder.glob("*.toml")}
    path = bundled.get(str(name_or_path).lower(), Path(name_or_path))
    if not path.is_file():
        raise DataError(f"There is no recipe {path}. Name a TOML file, or one of: {', '.join(sorted(bundled))}.")
    try:
        return tomllib.loads(read_limited(path, _MAX_BYTES).decode("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise DataError(f"Cannot read the recipe {path}: {error}. It must be TOML, saved as UTF-8.") from error
