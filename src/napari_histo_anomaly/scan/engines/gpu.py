"""Scoring on a GPU. Only pinning and streams are particular to CUDA, so the rest is tested on the CPU too."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from napari_histo_anomaly.errors import is_out_of_memory
from napari_histo_anomaly.models import ModelFile
from napari_histo_anomaly.scan.blocks import BlockPart, ScanBlock
from napari_histo_anomaly.scan.engines.cpu import Scored, blank_unreadable
from napari_histo_anomaly.scan.engines.devices import Device, DeviceError
from napari_histo_anomaly.scan.engines.engine import Engine
from napari_histo_anomaly.scan.engines.torch_engine import on_device
from napari_histo_anomaly.scan.engines.torch_resizing import resize
from napari_histo_anomaly.scan.slide_map import SlideMap
from napari_histo_anomaly.slide import Slide

USE_CPU = "To scan on the CPU, give --device cpu or start napari with HISTO_ANOMALY_DEVICE=cpu."


class _Decoded(NamedTuple):
    """A block's pixels as the file has them, before the GPU resizes them."""

    block: ScanBlock
    rgb: Tensor
    taps: list[tuple[Tensor, Tensor]]
    """The indices and weights of the resize, for rows and then columns; empty if there is none."""
    unreadable: np.ndarray | None


class BatchScorer:
    """Scores batches of blocks. Many threads may call it: they decode in parallel and take turns on the device."""

    def __init__(self, slide: Slide, engines: Mapping[ModelFile, Engine], device: Device) -> None:
        self._engines = engines
        self._slide = slide
        self._device = device
        self._batch_blocks = device.batch_blocks

    def __call__(self, blocks: Sequence[ScanBlock]) -> Scored:
        decoded = [self._decode(block) for block in blocks]
        return on_device(self._device, lambda: self._score_as_memory_allows(decoded))

    def _score_as_memory_allows(self, waiting: list[_Decoded]) -> Scored:
        scored: Scored = []
        while batch := waiting[: self._batch_blocks]:
            try:
                scored += self._score(batch)
            except RuntimeError as error:
                self._shrink(len(batch), error)
            else:
                waiting = waiting[len(batch) :]
        return scored

    def _decode(self, block: ScanBlock) -> _Decoded:
        region = self._slide.read_unresized(block.pixels, block.mpp)
        taps = [(self._pinned(index.T), self._pinned(weight.T)) for index, weight in region.taps or ()]
        return _Decoded(block, self._pinned(region.rgb), taps, region.unreadable)

    def _pinned(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(np.require(array, requirements=("C", "W")))
        return tensor.pin_memory() if self._device.is_cuda else tensor

    def _score(self, batch: list[_Decoded]) -> Scored:
        crops: dict[SlideMap, list[tuple[BlockPart, _Decoded, Tensor]]] = defaultdict(list)
        for decoded in batch:
            image = self._upload(decoded)
            for part in decoded.block.parts:
                crops[part.slide_map].append((part, decoded, image[decoded.block.window(part)]))
        scored = []
        for slide_map, members in crops.items():
            # Blocks are padded with white to one shape, so that they stack and cuDNN plans each layer only once.
            side_px = members[0][0].full_side_px
            pixels = torch.full((len(members), side_px, side_px, 3), 255.0, device=self._device.name)
            for slot, (_, _, crop) in zip(pixels, members, strict=True):
                slot[: crop.shape[0], : crop.shape[1]] = crop
            outputs = self._engines[slide_map.model].run(pixels)
            for output, (part, decoded, _) in zip(outputs, members, strict=True):
                channels = output[:, : part.cells.height, : part.cells.width]
                if decoded.unreadable is not None:
                    blank_unreadable(channels, decoded.unreadable[decoded.block.window(part)], slide_map.card)
                scored.append((part, channels))
        return scored

    def _upload(self, decoded: _Decoded) -> Tensor:
        def up(tensor: Tensor) -> Tensor:
            return tensor.to(self._device.name, non_blocking=self._device.is_cuda)

        image = up(decoded.rgb)
        # Columns first, and rounded to whole grey levels after each pass, as on the CPU.
        for axis, (index, weight) in reversed(list(enumerate(decoded.taps))):
            image = resize(image, axis, up(index), up(weight))
        return image

    def _shrink(self, failed_blocks: int, error: RuntimeError) -> None:
        """Halve the batch after the device has run out of memory. Any other error ends the scan."""
        if not is_out_of_memory(error):
            raise DeviceError(f"{self._device.title} cannot scan {self._slide.name}: {error}. {USE_CPU}") from error
        if failed_blocks == 1:
            raise DeviceError(
                f"{self._device.title} has too little free memory to scan {self._slide.name}. "
                f"Close other programs that use it. {USE_CPU}"
            ) from error
        self._batch_blocks = min(self._batch_blocks, failed_blocks // 2)
