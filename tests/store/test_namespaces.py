def test_a_site_with_no_live_work_may_change_its_namespace(store):
    claims = [("kubernetes", "first"), ("nomad", "other"), ("kubernetes", "second")]
    assert [store.claim_namespace(*claim) for claim in claims] == ["first", "other", "second"]
