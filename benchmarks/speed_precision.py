"""The AUROC of the bundled models in float32 and in the faster precision. Exits with 1 if they differ by over 0.002.

python benchmarks/speed_precision.py PCAM/test [--device cuda]
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from tables import row, table

from napari_histo_anomaly.map_kinds import sources_for
from napari_histo_anomaly.models import ModelFile, derive_score, find_model
from napari_histo_anomaly.scan import Device, choose_device, engine_for
from napari_histo_anomaly.training.auroc import auroc

ALLOWED_CHANGE = 0.002


def scores(model: ModelFile, patches: np.ndarray, device: Device) -> np.ndarray:
    engine = engine_for(model, device)
    channels = np.concatenate([engine.run(patches[start : start + 64]) for start in range(0, len(patches), 64)])
    return derive_score(model.card, channels[:, :, 0, 0].T)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patches", type=Path, help="a folder that holds normal/ and tumor/")
    parser.add_argument("--device")
    args = parser.parse_args()
    paths = sorted(path for label in ("normal", "tumor") for path in (args.patches / label).glob("[!.]*"))
    labels = np.array([path.parent.name == "tumor" for path in paths])
    patches = np.stack([np.asarray(Image.open(path).convert("RGB")) for path in paths])
    device = choose_device(args.device)

    table(
        f"AUROC by precision, {len(paths)} patches",
        "Model",
        "float32",
        device.precision,
        "Change",
        "Mean gap",
        "Largest gap",
    )
    changes = []
    for model in map(find_model, sources_for("he")):
        exact, fast = (scores(model, patches, each) for each in (replace(device, precision="float32"), device))
        full, reduced, gaps = auroc(labels, exact), auroc(labels, fast), np.abs(fast - exact)
        changes.append(reduced - full)
        row(
            model.card.name,
            f"{full:.4f}",
            f"{reduced:.4f}",
            f"{changes[-1]:+.4f}",
            f"{gaps.mean():.3f}",
            f"{gaps.max():.3f}",
        )
    sys.exit(int(max(map(abs, changes)) > ALLOWED_CHANGE))


if __name__ == "__main__":
    main()
