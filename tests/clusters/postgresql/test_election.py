import pytest

from dibs.core.reasons import Refusal
from dibs.store.database import Deposed
from dibs.store.store import Store
from tests.clusters.postgresql.servers import at_once, let_the_lease_pass, member, sql
from tests.store.writing import note, notes, write


def expiry(url):
    return sql(url, "SELECT expires FROM leadership")


def test_the_first_to_beat_leads_for_as_long_as_it_renews(url, join):
    a, b = join("a"), join("b")
    assert b.beat(may_lead=False) == (0, None, False)
    assert a.beat(may_lead=True) == (1, member("a"), True)
    first = expiry(url)

    assert b.beat(may_lead=True) == (1, member("a"), False)
    assert a.beat(may_lead=False) == (1, member("a"), True)
    assert expiry(url) == first
    assert a.beat(may_lead=True) == (1, member("a"), True)
    assert expiry(url) > first

    let_the_lease_pass(url)
    assert a.beat(may_lead=False) == (1, None, False)
    assert a.beat(may_lead=True) == (1, member("a"), True)
    let_the_lease_pass(url)
    assert b.beat(may_lead=True) == (2, member("b"), True)
    assert a.beat(may_lead=True) == (2, member("b"), False)


def test_one_of_several_takes_over_from_a_leader_that_resigns(join):
    elections = at_once(join, *"abcd")
    for epoch in range(1, 11):
        found = at_once(lambda election: election.beat(may_lead=True), *elections)
        (winner,) = (election for election, each in zip(elections, found, strict=True) if each.is_ours)
        assert {each[:2] for each in found} == {(epoch, winner.member)}
        winner.resign()


def test_a_restarted_leader_takes_a_new_epoch_at_once_and_the_old_one_writes_nothing(store, join):
    write(store, note("before"))
    assert join("first").beat(may_lead=True) == (2, member("first"), True)

    with pytest.raises(Deposed):
        write(store, note("late"))
    store.lead(None)
    with pytest.raises(Deposed, match="has not been elected"):
        write(store, note("unelected"))
    store.lead(2)
    write(store, note("after"))
    assert notes(store) == ["before", "after"]


def test_a_name_and_the_set_of_clusters_belong_to_the_servers_that_are_alive(url, join):
    a = join("a")
    with pytest.raises(Refusal, match="Another server named a is running, at http://a"):
        join("a", home_id="other")
    with pytest.raises(Refusal, match="a drives kubernetes, and this one would drive no cluster"):
        join("b", clusters=())

    let_the_lease_pass(url)
    successor = join("a", home_id="other")
    with pytest.raises(Refusal, match="Another server named a"):
        a.beat(may_lead=True)
    assert successor.beat(may_lead=True).is_ours
    successor.close()
    assert join("b", clusters=()).beat(may_lead=True).is_ours


def test_neither_a_leader_nor_a_follower_goes_on_once_a_newer_release_has_migrated(url, join):
    a, b = join("a"), join("b")
    assert a.beat(may_lead=True).is_ours
    sql(url, "UPDATE alembic_version SET version_num = '0999'")
    let_the_lease_pass(url)
    for election in b, a:
        with pytest.raises(Refusal, match="was written by a newer release"):
            election.beat(may_lead=True)
    assert sql(url, "SELECT epoch, leader FROM leadership") == [(1, "a")]


def test_a_server_that_has_gone_is_no_longer_a_member(join):
    a, b = join("a"), join("b")
    assert a.members() == [member("a"), member("b")]
    b.close()
    a.beat(may_lead=False)

    assert a.members() == [member("a")]


def test_servers_that_start_together_agree_on_the_tables_the_keys_and_the_clock(url, closed_later):
    stores = at_once(lambda _: closed_later(Store(url)), *range(4))
    for name in "abcde":
        agreed = at_once(
            lambda store, name=name: (store.signing_key(name), store.clock_offset(name, id(store))), *stores
        )
        assert len(set(agreed)) == 1
