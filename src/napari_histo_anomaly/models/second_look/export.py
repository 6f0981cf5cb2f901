"""The program that exports a second look's encoder: `export FOLDER MODEL_PATH PRECISION`, with the card as input."""

import os
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

from napari_histo_anomaly.errors import needing_memory
from napari_histo_anomaly.models.card import Card
from napari_histo_anomaly.models.files import ModelFile
from napari_histo_anomaly.models.network import as_pixels
from napari_histo_anomaly.models.onnx_runtime import INPUT, quantise_matrices
from napari_histo_anomaly.models.second_look.exits import Exit, stages
from napari_histo_anomaly.models.second_look.exported import EXPECTED_FILE, exits_in_use, graph_file, trial_patch
from napari_histo_anomaly.models.second_look.network import restore_look_network
from napari_histo_anomaly.models.second_look.weights import unpacking


def export(model: ModelFile, in_integers: bool) -> None:
    """Export an encoder into the current folder. Bare file names spare ONNX's C++ code any path that is not ASCII."""
    pixels = as_pixels(trial_patch(model.card)[None]).contiguous()
    with unpacking(model) as weights, torch.no_grad():
        encoder = restore_look_network(model.card, weights.network()).encoder
        np.save(EXPECTED_FILE, encoder(pixels)[0].numpy())
    parts: list[nn.Module] = [encoder]
    if card := exits_in_use(model, in_integers):
        exits = nn.ModuleList(Exit(encoder.width) for _ in card.levels)
        with unpacking(model, card) as weights:
            exits.load_state_dict({name: torch.tensor(each) for name, each in weights.tensors.items()})
        parts = [*stages(encoder, sorted(card.levels), list(exits))]  # type: ignore[arg-type]
    for index, part in enumerate(parts):
        _export_part(
            part.eval(), pixels if index == 0 else _tokens_like(parts[0], pixels), graph_file(index), in_integers
        )


@torch.no_grad()
def _tokens_like(first_part: nn.Module, pixels: torch.Tensor) -> torch.Tensor:
    return first_part(pixels)[..., :-2].contiguous()


def _export_part(part: nn.Module, example: torch.Tensor, name: str, in_integers: bool) -> None:
    before = set(Path().iterdir())
    # The tracing exporter takes under a second, and needs no further package.
    torch.onnx.export(
        part, (example,), "floats.onnx" if in_integers else name, input_names=[INPUT], opset_version=20, dynamo=False
    )
    if in_integers:
        in_floats = set(Path().iterdir()) - before
        quantise_matrices("floats.onnx", name)
        for path in in_floats:
            path.unlink()


if __name__ == "__main__":
    folder, path, precision = sys.argv[1:]
    os.chdir(folder)
    try:
        with needing_memory("prepare the second look"):
            export(ModelFile(Card.model_validate_json(sys.stdin.buffer.read()), "", Path(path)), precision == "int8")
    except Exception as error:  # Its first line names the cause. Torch goes on to list the whole graph.
        sys.stdout.buffer.write(b"\n" + str(error).partition("\n")[0].encode(errors="replace"))
        sys.exit(1)
