import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from dibs.store.store import Store
from dibs.store.tables import policies
from dibs.store.upkeep.backups import back_up
from tests.store.writing import note, notes, write


def test_a_backup_is_one_private_file_of_one_moment_of_a_busy_site(location, store, tmp_path):
    key, count, path = store.signing_key("replicas"), 0, tmp_path / "backups" / "site.db"

    with ThreadPoolExecutor() as threads:
        made = None
        while made is None or not made.done():
            count += 1
            write(store, note("\0é"), policies.reading("counter", count))
            made = made or threads.submit(back_up, location, path)

    made.result()
    assert list(path.parent.iterdir()) == [path]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with closing(Store(path)) as backup:
        assert notes(backup) == ["\0é"] * policies.last_read_by(backup, "counter")
        assert backup.signing_key("replicas") == key
