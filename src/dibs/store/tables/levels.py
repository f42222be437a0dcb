"""How full the site has been, in periods of several lengths."""

from sqlalchemy import bindparam, select
from sqlalchemy.dialects.sqlite import insert

from dibs.store.schema import levels

SUMS = tuple(column.name for column in levels.c if not column.primary_key)

_INSERT = insert(levels)
ADD = _INSERT.on_conflict_do_update(
    index_elements=list(levels.primary_key), set_={name: levels.c[name] + _INSERT.excluded[name] for name in SUMS}
)
PRUNE = levels.delete().where(levels.c.step == bindparam("length"), levels.c.start < bindparam("first"))
SINCE = select(levels).where(levels.c.step == bindparam("length"), levels.c.start >= bindparam("first"))
