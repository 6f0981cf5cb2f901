"""Maps as release 0.2.0 stored them, in format 2. The second look's answers are in the header, and not in a file."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field


class HeaderWithLooks(BaseModel):
    """The part of a map's header that holds those answers. They are read, and never written."""

    format_version: int
    looks: list[tuple[int, int, Annotated[float, Field(ge=0, le=1)]]] = Field(default=[], exclude=True)
    """The row, the column and the probability of each look."""

    def looks_within(self) -> Mapping[tuple[int, int], np.ndarray] | None:
        """Give the answers by their cells, in today's shape, or None if this map keeps them in a file."""
        if self.format_version > 2:
            return None
        return {(row, col): np.full((1, 1, 1), probability) for row, col, probability in self.looks}
