"""What a change to a slide's records is called when it is undone or redone."""

from napari_histo_anomaly.review.store.record_store import Changes, RecordStore
from napari_histo_anomaly.review.store.records import (
    ClearingAnswer,
    Dismissal,
    ExaminedElsewhere,
    NodeAnswer,
    NodeStatement,
    Record,
    Remark,
    ReportPicture,
    Sections,
    Staining,
    Verdict,
)
from napari_histo_anomaly.review.wording import count

_TITLES: dict[type[Record], str] = {
    ClearingAnswer: "the answer on a doubtful region",
    Dismissal: "setting the other scans aside",
    ExaminedElsewhere: "the statement that tissue was examined elsewhere",
    NodeAnswer: "the answer on a node as a whole",
    NodeStatement: "the answer on extension and larger deposits in a node",
    Remark: "the change to an arrow or a text",
    ReportPicture: "the change to the report's pictures",
    Sections: "the change to the nodes",
    Staining: "the statement on the stain",
}


def title_of_change(changes: Changes, store: RecordStore) -> str:
    """Name changes that are about to be stored, such as "the verdict on finding 3"."""
    kind = next((kind for kind, _ in changes), Record)
    old, new = [store.get(*address) for address in changes], list(changes.values())
    if kind is Verdict:
        return _on_findings(*([each for each in side if isinstance(each, Verdict)] for side in (old, new)))
    if kind is Sections and _examined(new[0]) > _examined(old[0]):
        return "marking a node as examined"
    return _TITLES.get(kind, "the last change")


def _on_findings(old: list[Verdict], new: list[Verdict]) -> str:
    labels = [each.labels[0] for each in new or old if each.labels]
    findings = f"finding {labels[0]}" if len(labels) == 1 else count(len(new or old), "finding")
    is_call = any(each.call for each in new) and {each.call for each in new} != {each.call for each in old}
    return f"the verdict on {findings}" if is_call else f"the change to {findings}"


def _examined(nodes: Record | None) -> int:
    return sum(each.examined is not None for each in nodes.sections) if isinstance(nodes, Sections) else 0
