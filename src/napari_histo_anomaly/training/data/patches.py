"""Labelled patches, from class folders or from PatchCamelyon's HDF5 files."""

from __future__ import annotations

import hashlib
import json
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from napari_histo_anomaly.errors import DataError

PCAM_MPP = 0.972
MAX_PATCH_PX = 2048
_LARGEST_USUAL_PATCH_PX = 512
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp"}
_CLASS_FOLDERS = {"normal": 0, "healthy": 0, "0": 0, "tumor": 1, "tumour": 1, "1": 1}
_SPLIT_FOLDERS = {"train": ("train", "training"), "valid": ("valid", "validation", "val"), "test": ("test", "testing")}


@dataclass(frozen=True)
class Patches:
    """Square pictures of tissue, all of one size, each labelled as tumour or normal."""

    pixels: np.ndarray
    """N x side x side x 3 bytes."""
    labels: np.ndarray
    """1 for tumour and 0 for normal."""
    names: tuple[str, ...] = ()
    """Where each patch was read from. Empty for patches that were made in memory."""
    mpp: float | None = None
    """The resolution, where the data states it."""

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def side_px(self) -> int:
        return self.pixels.shape[1]

    @cached_property
    def digest(self) -> str:
        """A hash of all pixels and labels, which keeps a run from being resumed on other data."""
        return array_digest([self.labels, *self.pixels])

    @property
    def counts_text(self) -> str:
        """The number of patches in each class, such as "1,500 normal and 1,407 tumour patches"."""
        tumour = int(self.labels.sum())
        return f"{len(self) - tumour:,} normal" + (f" and {tumour:,} tumour patches" if tumour else " patches")

    def sample(self, count: float, side_px: int, rng: np.random.Generator) -> Patches:
        """Draw about `count` patches at random, and at least one, and cut out their middles."""
        rows = rng.integers(len(self), size=max(1, round(count)))
        return Patches(centre(self.pixels[rows], side_px), self.labels[rows], mpp=self.mpp)

    def resampled(self, own_mpp: float, side_px: int, mpp: float, most: int | None = None) -> Patches:
        """Resample the patches' middles from `own_mpp` to `mpp`. With `most`, take a sample of at most so many.

        Where a patch is too small for the new view, its mirror images fill the rest.
        """
        rows = np.random.default_rng(0).permutation(len(self))[:most] if most else np.arange(len(self))
        view_px = round(side_px * mpp / own_mpp)
        margin = (max(0, view_px - self.side_px + 1) // 2,) * 2
        pixels = disk_backed((max(1, len(rows)), side_px, side_px, 3))[: len(rows)]
        for index, row in enumerate(rows):
            view = centre(np.pad(self.pixels[row], (margin, margin, (0, 0)), "reflect")[None], view_px)[0]
            pixels[index] = Image.fromarray(view).resize((side_px, side_px))
        return Patches(pixels, self.labels[rows], mpp=mpp)

    def require(self, patch_px: int, mpp: float | None = None) -> None:
        """Refuse patches that a model of this size and resolution would misread."""
        if self.side_px < patch_px:
            raise DataError(f"The patches are {self.side_px} px wide and the model needs {patch_px}. Cut larger ones.")
        if mpp and self.mpp and abs(self.mpp / mpp - 1) > 0.05:
            raise DataError(f"The patches are at {self.mpp} um/px and the model at {mpp}. Cut them at {mpp} um/px.")


def array_digest(arrays: Iterable[np.ndarray]) -> str:
    """Hash the contents of some arrays."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()


def centre(pixels: np.ndarray, side_px: int) -> np.ndarray:
    """Cut the central square from each of N x side x side x 3 patches."""
    start = (pixels.shape[1] - side_px) // 2
    return pixels[:, start : start + side_px, start : start + side_px]


def read_patches(data: Path, split: str, healthy_only: bool = False) -> Patches:
    """Read one split of a data set. `data` may also be the split itself: class folders, or an `_x.h5` file."""
    if split not in _SPLIT_FOLDERS:
        raise DataError(f'There is no split "{split}". Choose from: {", ".join(_SPLIT_FOLDERS)}.')
    source = find_split(data, split) or data
    if source == data and any(find_split(data, other) for other in _SPLIT_FOLDERS):
        raise DataError(f"{data} has no {split} split. Name the folder of the split that you mean.")
    if not source.exists():
        raise DataError(f"{source} does not exist. Name a folder of patches or a PatchCamelyon HDF5 file.")
    return _read_hdf5(source, healthy_only) if source.is_file() else _read_folders(source, healthy_only)


def read_extra_patches(folders: Sequence[Path]) -> Patches:
    """Read several sets of class folders, and join them."""
    sets = [read_patches(folder, "train") for folder in folders]
    stated = {each.mpp for each in sets} - {None}
    if len({each.side_px for each in sets}) > 1 or len(stated) > 1:
        raise DataError(f"The patches in {', '.join(map(str, folders))} differ in size or resolution. Cut them alike.")
    pixels, labels = np.concatenate([each.pixels for each in sets]), np.concatenate([each.labels for each in sets])
    return Patches(pixels, labels, mpp=next(iter(stated), None))


def holds_patches(data: Path) -> bool:
    """Whether `data` holds patches and not slides. People sort both into folders named normal."""
    source = find_split(data, "train") or data
    if source.suffix.lower() == ".h5":
        return True
    for path in source.glob("*/[!.]*"):
        if path.parent.name.lower() in _CLASS_FOLDERS and path.suffix.lower() in IMAGE_SUFFIXES:
            with suppress(DataError):
                return len(read_image(path)) <= _LARGEST_USUAL_PATCH_PX
            return False
    return False


def find_split(data: Path, split: str) -> Path | None:
    """Find a split's folder or HDF5 file in a data set, under any of its usual names."""
    for path in sorted(data.iterdir()) if data.is_dir() else ():
        name = path.name.lower()
        if (path.is_dir() and name in _SPLIT_FOLDERS[split]) or name.endswith(f"_{split}_x.h5"):
            return path
    return None


def read_training_splits(data: Path, healthy_only: bool = False) -> tuple[Patches, Patches]:
    """Read a data set's training and validation patches. Unless `healthy_only`, each must have both classes."""
    if not (find_split(data, "train") and find_split(data, "valid")):
        raise DataError(
            f"{data} needs a train and a valid split: folders of those names, each with normal/ and tumor/, "
            "or PatchCamelyon's unpacked HDF5 files. `histo-anomaly train patches` cuts them from annotated slides."
        )
    train, valid = read_patches(data, "train", healthy_only), read_patches(data, "valid", healthy_only)
    if not healthy_only and any(len(np.unique(split.labels)) < 2 for split in (train, valid)):
        raise DataError(f"The train and valid splits of {data} each need both normal and tumour patches.")
    return train, valid


def _read_folders(split: Path, healthy_only: bool) -> Patches:
    found: list[tuple[Path, int]] = []
    for folder in sorted(path for path in split.iterdir() if path.is_dir() and not path.name.startswith((".", "__"))):
        label = _CLASS_FOLDERS.get(folder.name.lower())
        if label is None:
            raise DataError(f"Is {folder} normal or tumour? Patches belong in folders named normal and tumor.")
        if not (label and healthy_only):
            found += [(path, label) for path in images_in(folder)]
    if not found:
        raise DataError(f"{split} holds no patches. It needs folders named normal and tumor, with JPEG or PNG files.")
    pixels = disk_backed((len(found), *read_image(found[0][0]).shape))
    for index, (path, _) in enumerate(found):
        image = read_image(path)
        if image.shape != pixels.shape[1:]:
            raise DataError(f"{path} is {len(image)} px wide, unlike {found[0][0]}. All patches need one size.")
        pixels[index] = image
    labels = np.array([label for _, label in found], np.int64)
    return Patches(pixels, labels, tuple(str(path.absolute()) for path, _ in found), _stated_mpp(split))


def images_in(folder: Path) -> list[Path]:
    """List the image files in a folder and under it, without hidden files."""
    return sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in IMAGE_SUFFIXES)


def read_image(path: Path) -> np.ndarray:
    """Read a square patch or tile as RGB bytes. What is transparent becomes white."""
    try:
        with Image.open(path) as image:
            if image.width != image.height or image.width > MAX_PATCH_PX or image.mode not in ("RGB", "RGBA", "P"):
                raise DataError(f"{path} is not a patch: a square colour image, at most {MAX_PATCH_PX} px wide.")
            glass = Image.new("RGBA", image.size, "white")
            opaque = Image.alpha_composite(glass, image.convert("RGBA")) if image.has_transparency_data else image
            return np.asarray(opaque.convert("RGB"))
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:  # Pillow's SyntaxError is a broken PNG
        raise DataError(f"Cannot read the patch {path}: {error}. Replace or remove it.") from error


def _stated_mpp(split: Path) -> float | None:
    for path in (split / "patches.json", split.parent / "patches.json"):
        if path.is_file():
            try:
                return float(json.loads(path.read_bytes())["mpp"])
            except (ValueError, KeyError, TypeError) as error:
                raise DataError(f'{path} does not state "mpp" as a number. Correct or remove it.') from error
    return None


def _read_hdf5(path: Path, healthy_only: bool) -> Patches:
    try:
        import h5py
    except ImportError as error:
        raise DataError(f'Reading {path} needs h5py: pip install "napari-histo-anomaly[train]"') from error

    labels_path = path.with_name(path.name.replace("_x.", "_y.").replace("_X.", "_Y."))
    try:
        with h5py.File(path) as images, h5py.File(labels_path) as truth:
            x, y = images["x"], truth["y"]
            if x.dtype != np.uint8 or x.shape != (y.size, x.shape[1], x.shape[1], 3) or x.shape[1] > MAX_PATCH_PX:
                raise ValueError(f"it holds {x.shape} {x.dtype} for {y.size} labels")
            labels = (y[:].reshape(-1) > 0).astype(np.int64)
            kept = np.flatnonzero((labels == 0) | (not healthy_only))
            pixels = disk_backed((len(kept), *x.shape[1:]))
            for start in range(0, len(kept), 256):
                rows = kept[start : start + 256]
                pixels[start : start + 256] = x[rows[0] : rows[-1] + 1][rows - rows[0]]
    except (OSError, KeyError, ValueError, IndexError) as error:
        raise DataError(
            f"Cannot read {path} as PatchCamelyon ({error}). Name an unpacked _x.h5 file, with its _y.h5 beside it."
        ) from error
    return Patches(pixels, labels[kept], tuple(f"{path.absolute()}#{row}" for row in kept), PCAM_MPP)


def disk_backed(shape: tuple[int, ...]) -> np.ndarray:
    """Make an array of bytes in a temporary file, so that a data set need not fit in memory."""
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, np.uint8, "w+", shape=shape))
