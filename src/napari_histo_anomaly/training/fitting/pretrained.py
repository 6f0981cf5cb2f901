"""Pretrained networks: any timm model, by its name, from a hub or from a folder, and the WSInfer zoo's classifiers."""

import json
from pathlib import Path
from typing import Any

import timm
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from napari_histo_anomaly.errors import ModelError
from napari_histo_anomaly.models.card import EncoderCard
from napari_histo_anomaly.models.second_look.network import Encoder, timm_options
from napari_histo_anomaly.training.data.patches import array_digest

_HUB = "hf-hub:"
_CONFIG, _WEIGHTS = "config.json", "model.safetensors"


def open_timm(source: str | Path, input_px: int | None, **options: Any) -> Any:
    """Load a pretrained model with timm's `options`. A name is downloaded; a folder needs no network."""
    try:
        is_folder = Path(source).is_dir()
        if is_folder and not Path(source, _WEIGHTS).is_file():
            raise ValueError(f"it holds no {_WEIGHTS}")
        has_config = is_folder or str(source).startswith(_HUB)
        config = json.loads(_file(source, _CONFIG).read_bytes()) if has_config else {}
        if "spec_version" in config:
            return _from_wsinfer(config, _file(source, _WEIGHTS))
        name = f"local-dir:{source}" if is_folder else str(source)
        net: Any = timm.create_model(name, pretrained=True, **timm_options(options))
        if input_px and has_fixed_size(net):
            options["img_size"] = input_px
            net = timm.create_model(name, pretrained=True, **timm_options(options))
        net.pretrained_cfg["model_args"] = config.get("model_args", {}) | options
        return net.eval()
    except Exception as error:  # timm, the hub client and safetensors each raise their own kinds
        raise ModelError(f"Cannot load {source}: {error}. Name a timm model, or a folder in timm's format.") from error


def as_encoder(net: Any, mpp: float, patch_px: int, input_px: int) -> Encoder:
    """Make an encoder with the weights of a model from `open_timm`. It pools its tokens as that model does."""
    config = net.pretrained_cfg
    card = EncoderCard(
        architecture=config["architecture"],
        options={name: value for name, value in config["model_args"].items() if value is not None},
        mpp=mpp,
        patch_px=patch_px,
        input_px=input_px,
        mean=config["mean"],
        spread=config["std"],
    )
    encoder = Encoder(card, pooled=True)
    if encoder.net.load_state_dict(net.state_dict(), strict=False).missing_keys:
        raise ModelError(f"{provenance(net)} cannot be built again from its architecture. Choose another model.")
    return encoder.eval()


def has_fixed_size(net: Any) -> bool:
    """Whether the size of a model's input is fixed when it is built, as for most transformers."""
    config = timm.get_pretrained_cfg(net.pretrained_cfg["architecture"])
    return bool(config and config.fixed_input_size)


def digest_of(net: Any) -> str:
    """Make a key from a model's layers, weights and input scaling, so that a run never resumes with another model."""
    weights = array_digest(tensor.cpu().numpy() for tensor in net.state_dict().values())
    return repr([net, net.pretrained_cfg["mean"], net.pretrained_cfg["std"], weights])


def timm_input(net: Any, pixels: Tensor, input_px: int) -> Tensor:
    """Resize and standardise pixels from 0 to 255, as a timm model expects them."""
    if pixels.shape[-1] != input_px:
        pixels = functional.interpolate(pixels, input_px, mode="bilinear", antialias=True)
    mean, spread = (pixels.new_tensor(net.pretrained_cfg[key])[:, None, None] * 255 for key in ("mean", "std"))
    return (pixels - mean) / spread


def provenance(net: Any) -> str:
    """Name a model and its licence, for a card."""
    config = net.pretrained_cfg
    name = config.get("description") or ".".join(filter(None, (config.get("architecture"), config.get("tag"))))
    return f"{name} (licence: {config.get('license') or 'not stated'})"


def _file(source: str | Path, name: str) -> Path:
    if Path(source).is_dir():
        return Path(source, name)
    repository, _, revision = str(source).removeprefix(_HUB).partition("@")
    return Path(hf_hub_download(repository, name, revision=revision or None))


def _from_wsinfer(config: dict[str, Any], weights: Path) -> Any:
    """Load a classifier by version 1.0 of the WSInfer zoo's configuration, and describe it as timm does its own."""
    steps = {step["name"]: step.get("arguments", {}) for step in config["transform"]}
    if config["spec_version"] != "1.0" or not steps.keys() <= {"Resize", "ToTensor", "Normalize"}:
        raise ValueError("its configuration is newer than version 1.0 of WSInfer's")
    size = steps.get("Resize", {}).get("size", config["patch_size_pixels"])
    side = size[0] if isinstance(size, list) else size
    net: Any = timm.models.model_entrypoint(config["architecture"])(num_classes=config["num_classes"])
    net.load_state_dict(load_file(weights))
    net.pretrained_cfg = {
        "architecture": config["architecture"],
        "description": f"WSInfer's {config['architecture']} for {', '.join(config['class_names'])}",
        "model_args": {},
        "label_names": config["class_names"],
        "input_size": (3, side, side),
        "mpp": config["spacing_um_px"],
        "patch_px": config["patch_size_pixels"],
        **{"mean": (0, 0, 0), "std": (1, 1, 1)} | steps.get("Normalize", {}),
    }
    return net.eval()
