"""Puts a reading of a case, as it stands, into an `Opinion`."""

from collections.abc import Iterator, Sequence

from napari_histo_anomaly.case.nodes import Node
from napari_histo_anomaly.case.opinions.records import Judged, Opinion, PositiveSection, SlideOpinion
from napari_histo_anomaly.case.staging import Stage
from napari_histo_anomaly.review import ReviewState
from napari_histo_anomaly.review.store.database import now
from napari_histo_anomaly.review.store.records import Examination, Verdict
from napari_histo_anomaly.review.viewed import seconds_on
from napari_histo_anomaly.schemes import Procedure


def opinion_of(slides: Sequence[ReviewState], nodes: Sequence[Node], stage: Stage, stated: Procedure) -> Opinion:
    """Collect a reading's verdicts and result, under the names of all who gave them."""
    answers = {each.key: stated.answer(each) for each in stated.rules.questions}
    return Opinion(
        reader=", ".join(readers_of(slides)),
        at=max((each.at for each in _work_on(slides)), default=now()),
        category=stage.category,
        nodes=stage.nodes,
        positive_nodes=stage.positive,
        largest_mm=max((node.largest_mm for node in nodes if node.largest_mm), default=None),
        answers={key: answer for key, answer in answers.items() if answer is not None},
        comment=stated.comment,
        slides={each.info.fingerprint: _of_slide(each) for each in slides},
    )


def with_times(opinion: Opinion) -> Opinion:
    """Add the time that was spent on each slide."""
    timed = {key: each.with_changes(seconds=sum(seconds_on(key).values())) for key, each in opinion.slides.items()}
    return opinion.with_changes(slides=timed)


def readers_of(slides: Sequence[ReviewState]) -> list[str]:
    """List who has given a verdict on these slides, or marked a node as examined."""
    return sorted({each.reviewer for each in _work_on(slides)})


def _work_on(slides: Sequence[ReviewState]) -> list[Verdict | Examination]:
    """List the verdicts and the examined marks on these slides. Each has an author and a time."""
    verdicts = [item.verdict for slide in slides for item in slide.items if item.verdict and item.call]
    return [*verdicts, *(section.examined for slide in slides for section in slide.sections if section.examined)]


def _of_slide(slide: ReviewState) -> SlideOpinion:
    positive = (
        PositiveSection(pixel_size=slide.info.pixel_size, outline=each.outline, largest_mm=largest.size_mm)
        for each in slide.sections
        if (largest := slide.largest.get(each.number))
    )
    return SlideOpinion(
        judged=tuple(_judged(slide)), positive=tuple(positive), other_findings=tuple(slide.other_findings)
    )


def _judged(slide: ReviewState) -> Iterator[Judged]:
    """Yield each deposit of a slide, and then each finding with another call."""
    for deposit in slide.deposits:
        yield Judged(
            pixel_size=slide.info.pixel_size,
            call="tumour",
            outline=deposit.outline,
            size_mm=deposit.size_mm,
            size_class=deposit.size_class,
            place="" if deposit.place in ("node", "beside", "undecided") else deposit.place,
            verdicts=deposit.verdicts,
        )
    for item in slide.items:
        if item.verdict and item.call and item.call != "tumour":
            yield Judged(
                pixel_size=slide.info.pixel_size,
                call=item.call,
                outline=item.outline,
                size_mm=item.size_mm,
                size_class=item.size_class,
                verdicts=(item.verdict,),
            )
