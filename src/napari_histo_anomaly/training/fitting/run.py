"""A seeded training run. It saves its state every minute, and resumes from there after it was stopped."""

import hashlib
import io
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from napari_histo_anomaly.errors import DataError, needing_memory
from napari_histo_anomaly.storage import write_file
from napari_histo_anomaly.training.progress import Task, TaskProgress

_SAVE_EVERY_S = 60


class Run:
    """One part of a training, saved under a key. `ingredients` must hold everything that affects its result."""

    def __init__(self, folder: Path | None, seed: int, *ingredients: object) -> None:
        self.seed = seed
        self.key = hashlib.sha256(repr((seed, ingredients)).encode()).hexdigest()[:16]
        self._path = folder / f"{self.key}.state" if folder else None

    def fit(
        self,
        message: str,
        module: nn.Module,
        optimisers: Sequence[torch.optim.Optimizer],
        steps: int,
        loss_at: Callable[[int, np.random.Generator], Tensor],
        final_rate: float = 0.0,
        after_step: Callable[[int], None] = lambda step: None,
    ) -> Task[None]:
        """Minimise `loss_at(step, rng)`. The rates warm up, then fall linearly to `final_rate` times their own."""
        parts: list[nn.Module | torch.optim.Optimizer] = [module, *optimisers]
        rates = [[group["lr"] for group in optimiser.param_groups] for optimiser in optimisers]
        state, saved_at = self._load() or {"step": 0, "parts": []}, time.monotonic()
        for part, saved in zip(parts, state["parts"], strict=False):
            part.load_state_dict(saved)
        module.train()
        for step in range(state["step"], steps):
            # Each step has its own seed, so a resumed run ends exactly as an unbroken one does.
            rng = np.random.default_rng((self.seed, step))
            torch.manual_seed(int(rng.integers(1 << 62)))
            pace = min((step + 1) / min(100, 1 + steps / 10), 1 - (1 - final_rate) * step / steps)
            for optimiser, own_rates in zip(optimisers, rates, strict=True):
                for group, rate in zip(optimiser.param_groups, own_rates, strict=True):
                    group["lr"] = rate * pace
            loss = loss_at(step, rng)
            if not loss.isfinite():
                raise DataError(f"Training diverged at step {step}. Lower the learning rate in the recipe.")
            module.zero_grad()
            loss.backward()
            for optimiser in optimisers:
                optimiser.step()
            after_step(step)
            if step + 1 == steps or time.monotonic() - saved_at > _SAVE_EVERY_S:
                self._save({"step": step + 1, "parts": [part.state_dict() for part in parts]})
                saved_at = time.monotonic()
            yield TaskProgress((step + 1) / steps, message)
        module.eval()

    def cached(self, compute: Task[list[Tensor]]) -> Task[list[Tensor]]:
        """Run `compute` and save its tensors, or load them if an earlier run has saved them."""
        if (tensors := self._load()) is None:
            tensors = yield from compute
            self._save(tensors)
        return tensors

    def _load(self) -> Any:
        """Read the saved state, or return None if there is none."""
        if not (self._path and self._path.exists()):
            return None
        try:
            with needing_memory(f"read the saved progress in {self._path}"):
                return torch.load(self._path, map_location="cpu", weights_only=True)
        except (OSError, EOFError, RuntimeError, UnpicklingError) as error:
            raise DataError(f"The saved progress in {self._path} cannot be read. Delete it to start anew.") from error

    def _save(self, state: object) -> None:
        if self._path:
            torch.save(state, buffer := io.BytesIO())  # writing by itself, torch would hide the cause of a failure
            write_file(self._path, buffer.getvalue())


def mixed_precision(device: torch.device | str, wanted: bool) -> torch.autocast:
    """Make a context that computes in bfloat16, if that is wanted and the device has instructions for it.

    Emulating them is slow.
    """
    kind = torch.device(device).type
    on_gpu = kind == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    on_cpu = kind == "cpu" and torch.cpu._is_avx512_bf16_supported() and torch.backends.mkldnn.is_available()
    return torch.autocast("cuda" if on_gpu else "cpu", torch.bfloat16, enabled=wanted and (on_gpu or on_cpu))


class ShuffledBatches:
    """Gives the rows of each step's batch. Each epoch has every row once, in an order that the seed decides."""

    def __init__(self, rows: int, batch: int, epochs: float, seed: int) -> None:
        self._rows, self._batch, self._seed = rows, min(batch, rows), seed
        self.steps_per_epoch = rows // self._batch
        self.steps = round(epochs * self.steps_per_epoch)
        self._epoch, self._order = -1, np.empty(0, np.int64)

    def __getitem__(self, step: int) -> np.ndarray:
        epoch, place = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            self._epoch, self._order = epoch, np.random.default_rng((self._seed, 1, epoch)).permutation(self._rows)
        return self._order[place * self._batch : (place + 1) * self._batch]
