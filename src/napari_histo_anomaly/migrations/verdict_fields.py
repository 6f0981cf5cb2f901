"""Verdicts as releases 0.1.0 and 0.2.0 stored them.

Those of 0.1.0 have one error of size, `accuracy_um`, for both directions. Those of 0.2.0 do not say whether a count of
cells is an estimate.
"""

from typing import Any


def with_todays_fields(fields: Any) -> Any:
    """Add what a stored verdict lacks. A count on an immunostain is taken for the program's estimate."""
    if not isinstance(fields, dict):
        return fields
    is_estimate = bool(fields.get("cell_count")) and fields.get("source") == "immunostain"
    return {"size_error_um": (fields.get("accuracy_um", 0),) * 2, "is_count_estimated": is_estimate, **fields}
