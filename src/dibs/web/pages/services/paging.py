"""One page of a list that the API cuts with `skip` and `limit`."""

from typing import NamedTuple

from dibs.web.visit import Visit


class Paging(NamedTuple):
    visit: Visit
    size: int

    @property
    def skip(self) -> int:
        return self.visit.query.number("skip")

    def links(self, *, has_more: bool) -> tuple[str | None, str | None]:
        """To the page before and the page after."""
        before = self.visit.here_with(skip=max(0, self.skip - self.size) or None) if self.skip else None
        return before, self.visit.here_with(skip=self.skip + self.size) if has_more else None
