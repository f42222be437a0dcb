"""Which addresses a policy allows. Nothing here is called."""

import pytest

from dibs.core.reasons import Refusal
from dibs.documents.policy.spec import read_policy
from dibs.documents.policy.webhooks import parse_url
from tests.documents.saved import SAVED_AS

POLICY = """\
webhooks:
  allowed:
    - HTTPS://Hooks.Lab.test:443/dibs/
    - http://[::1]:8000
    - https://bücher.test/café
  every_job: https://books.lab.test/ended
"""
WEBHOOKS = read_policy(POLICY, "policy.yaml").webhooks

ALLOWED = {
    "https://hooks.lab.test/dibs": "https://hooks.lab.test/dibs",
    " HTTPS://HOOKS.lab.test:443/dibs/Ada/\n": "https://hooks.lab.test/dibs/Ada/",
    "https://hooks.lab.test/%64ibs/a%20b?to=/../x&key=é%2F": "https://hooks.lab.test/dibs/a%20b?to=/../x&key=%C3%A9%2F",
    "https://hooks.lab.test/dibs/.well-known/v1.2": "https://hooks.lab.test/dibs/.well-known/v1.2",
    "http://[::1]:8000?a": "http://[::1]:8000/?a",
    "https://BÜCHER.test/cafe\N{COMBINING ACUTE ACCENT}/1": "https://xn--bcher-kva.test/caf%C3%A9/1",
}
NOT_ALLOWED = [
    "http://hooks.lab.test/dibs",
    "https://hooks.lab.test:8443/dibs",
    "https://hooks.lab.test.other.test/dibs",
    "https://sub.hooks.lab.test/dibs",
    "https://hooks.lab.test/dibs2",
    "https://hooks.lab.test/dibs;a/b",
    "https://hooks.lab.test/Dibs",
    "https://hooks.lab.test//dibs",
    "https://hooks.lab.test/?/dibs/",
    "https://other.test/https://hooks.lab.test/dibs",
    "http://[::1]:800",
    "http://[::1]",
    "https://books.lab.test/ended",
]
WAYS_OUT = ["..", ".", "%2e%2E", ".%2e", "..;x", "..%20", "..%2fa", "..%5Ca", "%252e%252e", "%c0%ae", "%00", "%0d%0a"]
UNREADABLE = {
    **{f"https://hooks.lab.test/dibs/{way}/admin": "path of a webhook" for way in WAYS_OUT},
    "https://hooks.lab.test/dibs/\N{TWO DOT LEADER}/admin": "path of a webhook",
    "https://hooks.lab.test@other.test/dibs": "user name",
    "https://ada:hunter2@hooks.lab.test/dibs": "user name",
    "https://other.test\\@hooks.lab.test/dibs": "no space",
    "https://other.test#hooks.lab.test/dibs": "no space",
    "https://hooks.lab.test/dibs/.\t./admin": "no space",
    "https://hooks.lab.test/dibs/\udcff": "no space",
    "https://hooks.lab.test/dibs/" + "a" * 2000: "at most 2000",
    "https://hooks.lab.test:99999/dibs": "host or port",
    "https://hooks..test/dibs": "host or port",
    "https://hooks%2elab.test/dibs": "one host",
    "hooks.lab.test/dibs": "begins with https",
    "file:///dibs": "begins with https",
    "": "begins with https",
}


@pytest.mark.parametrize(("typed", "called"), ALLOWED.items())
def test_an_address_at_or_below_an_allowed_one_passes_however_it_is_typed(typed, called):
    assert parse_url(typed) == parse_url(called) == called
    assert WEBHOOKS.allows(called)


@pytest.mark.parametrize("typed", NOT_ALLOWED)
def test_any_other_is_refused_with_those_that_would_pass(typed):
    with pytest.raises(Refusal, match=r"at or below https://hooks\.lab\.test/dibs/, "):
        WEBHOOKS.check_allows(parse_url(typed))


@pytest.mark.parametrize(("typed", "cause"), UNREADABLE.items(), ids=range(len(UNREADABLE)))
def test_what_could_be_read_in_two_ways_is_refused_and_not_repeated(typed, cause):
    with pytest.raises(ValueError, match=cause) as refused:
        parse_url(typed)
    assert ".test" not in str(refused.value)


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_the_section_reads_the_same_however_it_is_saved(save):
    assert read_policy(save(POLICY), "policy.yaml").webhooks == WEBHOOKS


@pytest.mark.parametrize(
    ("entry", "cause"),
    [("https://*.lab.test", "no wildcards"), ("https://lab.test/?key=1", "no query"), ("lab.test", "begins with")],
)
def test_a_faulty_entry_is_named_by_its_line(entry, cause):
    with pytest.raises(Refusal, match=rf"policy\.yaml.*2.*{cause}"):
        read_policy(f"webhooks:\n  allowed: ['{entry}']", "policy.yaml")
