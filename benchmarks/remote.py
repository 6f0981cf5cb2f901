"""Print the table of docs/reference/slides/remote.md: slides on a server that is 30 ms away, beside the same on a disk.

    python -m benchmarks.remote

Run it from the repository's root. Each figure is from a new process with an empty data folder. The server runs
on the same cores. It needs Debian's orthanc-dicomweb, 4 GB in --work and an idle machine.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.dicom_slides import convert
from benchmarks.speed_slides import write
from benchmarks.tables import row, table
from tests import orthanc
from tests.servers import serving

HERE = Path(__file__).resolve().parent
DELAY_S = 0.03
SCREEN_PX = 1600
COLUMNS = ("Slide", "First picture, s", "Scan from a disk, s", "From the server, s", "Ratio")


@contextmanager
def delayed(port: int, delay_s: float = DELAY_S) -> Iterator[str]:
    """Yield the URL of a proxy for a server on loopback. Each request, and each new connection, is that much late."""

    async def relay(source: asyncio.StreamReader, target: asyncio.StreamWriter, late_s: float) -> None:
        with suppress(OSError):
            while data := await source.read(2**20):
                await asyncio.sleep(late_s)
                target.write(data)
                await target.drain()
        target.close()

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await asyncio.sleep(delay_s)
        its_reader, its_writer = await asyncio.open_connection("127.0.0.1", port, limit=2**20)
        await asyncio.gather(relay(reader, its_writer, delay_s), relay(its_reader, writer, 0))

    loop = asyncio.new_event_loop()
    proxy = loop.run_until_complete(asyncio.start_server(connect, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
    finally:
        loop.call_soon_threadsafe(proxy.close)


def compare(title: str, local: Path, url: str) -> None:
    """Print one row of the table."""
    here, there = _scan_seconds(local), _scan_seconds(url)
    row(title, float(_run("-m", "benchmarks.remote", "--first-picture", url)), here, there, f"{there / here:.2f}")


def _run(*arguments: object) -> str:
    with tempfile.TemporaryDirectory() as home:
        command, environment = [sys.executable, *map(str, arguments)], os.environ | {"HISTO_ANOMALY_HOME": home}
        return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def _scan_seconds(slide: Path | str) -> float:
    """From opening the slide to the last file."""
    with tempfile.TemporaryDirectory() as out:
        _run("-m", "napari_histo_anomaly", "scan", slide, "--out", out, "--device", "cpu")
        return json.loads(next(Path(out).glob("*/summary.json")).read_bytes())["seconds"]


def _first_picture_seconds(url: str) -> float:
    """From the address to the pixels that fill a screen with the whole slide, as the window reads them."""
    import dask.array  # noqa: F401

    import napari_histo_anomaly.ui.layers.distant_tiles  # noqa: F401 (a window has these loaded)
    from napari_histo_anomaly.slide import open_slide
    from napari_histo_anomaly.ui.layers.slide import layer_pixels

    started = time.perf_counter()
    levels = layer_pixels(open_slide(url))
    next(level for level in reversed(levels) if max(level.shape) >= SCREEN_PX).compute()
    return time.perf_counter() - started


def _write_zarr(path: Path, slide: Path) -> None:
    import tifffile

    from napari_histo_anomaly.slide import open_slide
    from tests.slides import write_ome_zarr

    with open_slide(slide) as opened:
        mpp = opened.require_pixel_size().mpp
    write_ome_zarr(path, tifffile.imread(slide), mpp, downsamples=(1, 2, 4, 8, 16), chunk=1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=HERE.parents[1] / "shared")
    parser.add_argument("--work", type=Path, default=Path("runs/speed"), help="keeps the slides between runs")
    parser.add_argument("--first-picture", metavar="URL", help="Print only that time.")
    arguments = parser.parse_args()
    if arguments.first_picture:
        print(_first_picture_seconds(arguments.first_picture))
        return
    node = arguments.shared / "data" / "nodes" / "metastasis.tif"
    big, zarr = arguments.work / "default.svs", arguments.work / "metastasis.ome.zarr"
    if not big.exists():
        write("default", big, arguments.shared)
    if not zarr.exists():
        _write_zarr(zarr, node)
    table(f"Behind {DELAY_S * 1000:.0f} ms of delay", *COLUMNS)
    for title, path in ("One node, TIFF", node), ("The same, OME-Zarr", zarr), ("A 40x SVS", big):
        with serving(path.parent) as server, delayed(server.server_port) as url:
            compare(title, path, f"{url}/{path.name}")
    for title, path, part_bytes in (
        ("One node, in Orthanc", node, None),
        ("The 40x slide, in Orthanc in parts of 10 MB", big, 10**7),
        ("The same, with each level in one object", big, None),
    ):
        with tempfile.TemporaryDirectory(dir=arguments.work) as folder, orthanc.running(Path(folder)) as archive:
            address = archive.add(series := convert(path, Path(folder, "series"), part_bytes))
            with delayed(archive.port) as url:
                compare(title, series, address.replace(archive.root, url))


if __name__ == "__main__":
    main()
