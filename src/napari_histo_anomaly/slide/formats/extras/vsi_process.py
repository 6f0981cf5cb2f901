"""Runs slideio in a process of its own, because its JPEG decoder ends the whole program on some damaged tiles.

That process runs this file as a script, so it imports nothing from our package.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

JPEG_WARNINGS = (b"Corrupt JPEG", b"Premature end")
"""What libjpeg prints for a damaged tile, the rest of which it fills with grey."""


class VsiScan(NamedTuple):
    """What slideio says of one image of a VSI file."""

    name: str
    size: tuple[int, int]
    metres_per_px: tuple[float, float]
    channels: int
    is_8_bit: bool
    is_raw: bool
    focal_planes: int
    time_points: int
    downsamples: list[int]


class VsiProcess:
    """A child process that has a VSI file open, for one thread at a time.

    Any failure is a RuntimeError, and the next request starts a new process if need be.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._process: subprocess.Popen | None = None

    def describe(self) -> tuple[list[VsiScan], str]:
        """Ask for each scan, and for the file's metadata as JSON."""
        scans, metadata = self._ask(None)
        return [VsiScan(*scan) for scan in scans], metadata

    def read(self, scan: int, level: int, z: int, box: tuple[int, int, int, int]) -> Any:
        return self._ask((scan, level, z, box))

    def close(self) -> None:
        if self._process is not None:
            with suppress(OSError), self._process:
                self._process.kill()
            self._process = None

    def _ask(self, request: object) -> Any:
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__, str(self._path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            answer = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            raise RuntimeError("its library has stopped") from None
        if isinstance(answer, RuntimeError):
            raise answer
        return answer


def _serve(path: str) -> None:
    """Answer the parent's requests until it closes the pipe. What the library prints is searched for damage."""
    with os.fdopen(os.dup(1), "wb") as answers, tempfile.TemporaryFile(buffering=0) as printed, suppress(EOFError):
        for stream in 1, 2:
            os.dup2(printed.fileno(), stream)
        import slideio

        slide = None
        while True:
            request, start = pickle.load(sys.stdin.buffer), printed.tell()
            try:
                slide = slide or slideio.open_slide(path, "VSI")
                answer = _description(slide) if request is None else _pixels(slide, *request)
            except Exception as error:  # the other process decides what it means
                answer = RuntimeError(str(error))
            printed.seek(start)
            said = printed.read()
            pickle.dump(
                RuntimeError("a damaged tile") if any(each in said for each in JPEG_WARNINGS) else answer, answers
            )
            answers.flush()


def _description(slide: Any) -> object:
    scans = [
        (
            scene.name,
            scene.size,
            scene.resolution,
            scene.num_channels,
            scene.get_channel_data_type(0) == "uint8",
            scene.compression.name == "Uncompressed",
            scene.num_z_slices,
            scene.num_t_frames,
            [round(1 / scene.get_zoom_level_info(level).scale) for level in range(scene.num_zoom_levels)],
        )
        for scene in map(slide.get_scene, range(slide.num_scenes))
    ]
    return scans, slide.raw_metadata


def _pixels(slide: Any, scan: int, level: int, z: int, box: tuple[int, int, int, int]) -> object:
    return slide.get_scene(scan).read_block_from_level(level, box, slices=(z, z + 1)).reshape(box[3], box[2], 3)


if __name__ == "__main__":
    _serve(sys.argv[1])
