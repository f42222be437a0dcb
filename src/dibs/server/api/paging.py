"""The parameters that listings share."""

from typing import Annotated

from fastapi import Query

LARGEST_PAGE = 5000
LARGEST_NUMBER = 2**62  # The database takes no more.

Skip = Annotated[int, Query(ge=0, le=10**9, description="How many to leave out at the start.")]
Limit = Annotated[int, Query(ge=1, le=LARGEST_PAGE, description="The most to list.")]
LimitOrAll = Annotated[int | None, Query(ge=0, le=10**9, description="The most to list. Default: all.")]
