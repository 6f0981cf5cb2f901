"""Teaching the anomaly scorer's small network to describe tissue as a large one does, and to tell what is foreign."""

from pathlib import Path

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from napari_histo_anomaly.models.card import Strict
from napari_histo_anomaly.models.flows.feature_scorer import Describer
from napari_histo_anomaly.models.flows.feature_shape import FeatureScorerShape
from napari_histo_anomaly.training.data.augment import Augmentation, augment
from napari_histo_anomaly.training.data.patches import Patches, array_digest, centre
from napari_histo_anomaly.training.fitting.anomaly.views import FOREIGN, NORMAL, ViewBatch, ViewRecipe, Views, cut_views
from napari_histo_anomaly.training.fitting.optimisers import optimisers_for
from napari_histo_anomaly.training.fitting.pretrained import digest_of, open_timm, provenance, timm_input
from napari_histo_anomaly.training.fitting.recipes import Schedule
from napari_histo_anomaly.training.fitting.run import Run, ShuffledBatches, mixed_precision
from napari_histo_anomaly.training.inference import infer_several
from napari_histo_anomaly.training.progress import Task
from napari_histo_anomaly.training.scenes.tissue import Tiles

# Changing one of these starts the describer's training anew. The network's other settings are the flow's.
_DESCRIBER_SETTINGS = {"layers", "padded", "embedding", "window"}
_LOGITS_PER_FOREIGNNESS = 4
_DOUBTFUL_EPITHELIUM = 0.25
"""About this share of the views of an epithelial tile show only its stroma."""
_WRONG_LABELS = 0.02


class FeatureTeacher(Strict):
    """The pretrained network whose features the describer learns to predict, and the layers that they come from."""

    model: str
    """A timm name or folder. It must not have seen tumour labels."""
    input_px: int = Field(gt=0, le=2048)
    layers: tuple[int, ...] = Field(min_length=1)


class DescriberRecipe(Strict):
    """The settings with which an anomaly scorer's describer is trained."""

    teacher: FeatureTeacher
    view_px: int | None = Field(default=None, gt=0)
    """The side of the central square that both networks are shown. It is at most the scorer's patch, the default."""
    schedule: Schedule
    """The schedule, whose epochs and batch count the healthy patches. The other views come on top."""
    views: ViewRecipe = ViewRecipe()
    foreign_weight: float = Field(default=0.4, ge=0)
    """The weight of telling foreign tissue, against that of describing."""
    augmentation: Augmentation = Augmentation()


def distil_describer(
    recipe: DescriberRecipe,
    shape: FeatureScorerShape,
    healthy: Patches,
    tiles: Tiles,
    seed: int,
    runs: Path | None,
    device: torch.device | str,
) -> Task[tuple[Describer, str]]:
    """Train a describer. Return it, and the name and licence of its teacher.

    It is shown each view restained or blurred, and must predict the teacher's features of the original. So it
    learns to ignore the stain and the focus.
    """
    teacher, schedule = recipe.teacher, recipe.schedule
    side_px = min(recipe.view_px or shape.patch_px, shape.patch_px)
    views = {NORMAL: centre(healthy.pixels, side_px), **cut_views(tiles, recipe.views, side_px, seed)}
    net = open_timm(teacher.model, teacher.input_px, features_only=True, out_indices=teacher.layers).to(device)

    def teacher_features(pixels: Tensor) -> list[Tensor]:
        enlarged = functional.interpolate(pixels, teacher.input_px, mode="bicubic")
        with mixed_precision(device, schedule.bfloat16):
            return [_central_mean(layer.float()) for layer in net(timm_input(net, enlarged, teacher.input_px))]

    answers, asked = {}, [teacher.model_dump(), schedule.bfloat16, digest_of(net)]
    digests = {kind: array_digest(each) for kind, each in views.items()}
    for kind, each in views.items():
        asking = infer_several(teacher_features, each, device, f"Asking the teacher about {kind} tissue")
        answers[kind] = yield from Run(runs, 0, *asked, digests[kind]).cached(asking)
    features = _joined(answers)
    if FOREIGN in views:
        surest = _surest_epithelium(features)
        views[FOREIGN], features[FOREIGN] = views[FOREIGN][surest.numpy()], features[FOREIGN][surest]
    targets = _main_directions(features, shape.embedding)

    torch.manual_seed(seed)
    describer = Describer(shape).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    batches, shown = (
        ShuffledBatches(len(healthy), schedule.batch, schedule.epochs, seed),
        Views(views, recipe.views, device),
    )

    def loss_at(step: int, rng: np.random.Generator) -> Tensor:
        batch = shown.draw(batches[step])
        order = torch.randperm(len(batch.pixels))  # Neighbours are augmented alike, which must not mark a kind.
        seen = augment(batch.pixels[order], recipe.augmentation)
        with mixed_precision(device, schedule.bfloat16):
            spots = describer(seen)
        # Only the spots' mean has a target. With a target for each spot, tumour stands out less.
        outputs = spots.float().mean(dim=(2, 3))[order.argsort()]
        loss = _describing_loss(outputs[:, : shape.embedding], batch, targets)
        return loss + recipe.foreign_weight * _foreign_loss(outputs[:, -1], batch) if shape.foreign_gain else loss

    optimisers = optimisers_for(describer, schedule.learning_rate, schedule.weight_decay)
    run = Run(
        runs, seed, recipe.model_dump(), shape.model_dump(include=_DESCRIBER_SETTINGS), shape.outputs, asked, digests
    )
    yield from run.fit("Training the describer", describer, optimisers, batches.steps, loss_at)
    return describer, f"none; taught by {provenance(net)}"


def _describing_loss(descriptions: Tensor, batch: ViewBatch, targets: dict[str, Tensor]) -> Tensor:
    wanted = torch.cat([targets[kind][rows] for kind, rows in batch.rows.items()]).to(descriptions.device)
    # The error is relative to the length, because the same error turns a short embedding further.
    return ((descriptions[: len(wanted)] - wanted).square().sum(dim=1) / wanted.square().sum(dim=1)).mean()


def _foreign_loss(foreignness: Tensor, batch: ViewBatch) -> Tensor:
    labels = torch.where(batch.is_foreign, 1 - _WRONG_LABELS, _WRONG_LABELS)
    return functional.binary_cross_entropy_with_logits(_LOGITS_PER_FOREIGNNESS * foreignness, labels)


def _central_mean(features: Tensor) -> Tensor:
    """Average a feature map over overlapping windows, so that its rim counts for less, as it does in the spots."""
    quarter = max(1, features.shape[-1] // 4)
    return functional.avg_pool2d(features, min(2 * quarter, features.shape[-1]), quarter).mean(dim=(2, 3))


def _joined(answers: dict[str, list[Tensor]]) -> dict[str, Tensor]:
    """Join each kind's layers. Over the healthy patches, each layer has a mean of 0 and a variance of 1."""
    scales = [(layer.mean(dim=0), layer.var(dim=0, correction=0).sum().sqrt()) for layer in answers[NORMAL]]
    return {
        kind: torch.cat([(layer - mean) / spread for layer, (mean, spread) in zip(layers, scales, strict=True)], dim=1)
        for kind, layers in answers.items()
    }


def _surest_epithelium(features: dict[str, Tensor]) -> Tensor:
    """Pick the epithelial views that a ridge regression tells best from the other tiles, or from the patches."""
    foreign = features[FOREIGN].double()
    others = [each for kind, each in features.items() if kind not in (NORMAL, FOREIGN)] or [features[NORMAL]]
    rest = torch.cat(others).double()
    covariance = torch.cat([foreign, rest]).T.cov()
    ridge = covariance.diag().mean() * torch.eye(len(covariance))
    direction = torch.linalg.solve(covariance + ridge, foreign.mean(dim=0) - rest.mean(dim=0))
    return (foreign @ direction).argsort()[int(_DOUBTFUL_EPITHELIUM * len(foreign)) :]


def _main_directions(features: dict[str, Tensor], count: int) -> dict[str, Tensor]:
    """Project the features on the first `count` principal components of all kinds together."""
    axes = torch.linalg.eigh(torch.cat(list(features.values())).T.double().cov()).eigenvectors.flip(1)[:, :count]
    return {kind: functional.pad(each @ axes.float(), (0, count - axes.shape[1])) for kind, each in features.items()}
