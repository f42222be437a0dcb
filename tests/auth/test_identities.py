"""From claims to a user and their groups."""

import pwd

import pytest

from dibs.core.policy.delegation import check_delegated
from dibs.core.reasons import Refusal
from dibs.documents.policy.spec import read_policy
from dibs.server.auth.access import Site
from dibs.server.auth.accounts import first_ordinary_uid
from dibs.server.auth.claims import groups_in, identity_in
from dibs.server.auth.identities import user_for
from dibs.server.auth.people import Directory
from dibs.server.auth.settings import ProviderSettings
from dibs.server.policy.notices import about_sign_in

PROVIDER = ProviderSettings("https://login.test", "dibs", "", ("openid",))
PERSONAL, MACHINE = Site("ada", provider=PROVIDER), Site("root", shared=True, provider=PROVIDER)
CLUSTER = Site("keeper@lab.test", shared=True, has_clusters=True, provider=PROVIDER)
UIDS = {"root": 0, "toor": 0, "postgres": 104, "nobody": 65534, "dibs": 41000, "ada": 41001, "joined@lab.test": 41002}


@pytest.fixture(autouse=True)
def accounts(monkeypatch):
    """A directory that, like some, finds a name in any letter case."""
    entry = lambda name: pwd.struct_passwd((name, "x", UIDS[name], UIDS[name], "", "/", "/bin/sh"))  # noqa: E731
    monkeypatch.setattr(pwd, "getpwnam", lambda name: entry(name.lower()))


def policy(text):
    return read_policy(text, "policy.yaml")


def oidc(text):
    return policy(f"oidc: {{{text}}}").oidc


def user(site, section, claims):
    settings = oidc(section)
    return user_for(site, settings, identity_in(settings, [claims]), lambda _: groups_in(settings, [claims]))


def mail(address, **more):
    return {"sub": "u1", "email": address, "email_verified": True} | more


BY_MAIL = "identity_claim: email, accounts: {Kim@Lab.test: ada}"
GUESTS = 'identity_claim: email, guests: ["oidc:lab"], accounts: {old@lab.test: taken@lab.test}'
ADMITTED = {
    "by subject": (MACHINE, "accounts: {u1: ada}", {"sub": "u1"}, "ada"),
    "by a number": (MACHINE, "identity_claim: staff.id, accounts: {7: ada}", {"staff": {"id": 7}}, "ada"),
    "by an address in any case": (MACHINE, BY_MAIL, mail("KIM@lab.TEST"), "ada"),
    "verified in words": (MACHINE, BY_MAIL, mail("kim@lab.test", email_verified="true"), "ada"),
    "a personal server's owner": (PERSONAL, "accounts: {u1: ada}", {"sub": "u1"}, "ada"),
    "with no account, on a cluster": (CLUSTER, "accounts: {u1: bo}", {"sub": "u1"}, "bo"),
    "a guest": (CLUSTER, GUESTS, mail("Bo@lab.test", groups=["lab"]), "bo@lab.test"),
    "a guest who is called root": (CLUSTER, "guests: everyone", {"sub": "root"}, "root@oidc"),
}
REFUSED = {
    "unlisted, though it is an account's name": (MACHINE, "", {"sub": "ada"}, "no account here yet"),
    "a subject in another case": (MACHINE, "accounts: {u1: ada}", {"sub": "U1"}, "no account here yet"),
    "a letter that only looks alike": (MACHINE, BY_MAIL, mail("\N{KELVIN SIGN}im@lab.test"), "no account here yet"),
    "unverified": (MACHINE, BY_MAIL, mail("kim@lab.test", email_verified="false"), "address is verified"),
    "not said to be verified": (MACHINE, BY_MAIL, {"email": "kim@lab.test"}, "address is verified"),
    "no such claim": (MACHINE, BY_MAIL, {"sub": "u1"}, "did not give your email"),
    "a list for a name": (MACHINE, BY_MAIL, mail(["kim@lab.test"]), "did not give your email"),
    "root": (MACHINE, "accounts: {u1: root}", {"sub": "u1"}, "root is a system account"),
    "root by another name": (CLUSTER, "accounts: {u1: toor}", {"sub": "u1"}, "toor is a system account"),
    "root's personal server": (Site("root"), "accounts: {u1: root}", {"sub": "u1"}, "root is a system account"),
    "a daemon": (MACHINE, "accounts: {u1: postgres}", {"sub": "u1"}, "postgres is a system account"),
    "nobody": (MACHINE, "accounts: {u1: nobody}", {"sub": "u1"}, "nobody is a system account"),
    "the server": (MACHINE, "accounts: {u1: dibs}", {"sub": "u1"}, "the server's own account"),
    "a shared server's owner": (CLUSTER, "accounts: {u1: keeper@lab.test}", {"sub": "u1"}, "the server's own account"),
    "no account": (MACHINE, "accounts: {u1: bo}", {"sub": "u1"}, "has no account for bo"),
    "another spelling": (MACHINE, "accounts: {u1: Ada}", {"sub": "u1"}, "spells Ada as ada"),
    "not a personal server's owner": (PERSONAL, "accounts: {u1: bo}", {"sub": "u1"}, "personal server of ada"),
    "a guest on one machine": (MACHINE, "guests: everyone", {"sub": "u1"}, "no account here yet"),
    "a guest on Nomad": (CLUSTER._replace(has_nomad=True), "guests: everyone", {"sub": "u1"}, "no account here yet"),
    "a guest of a personal server": (PERSONAL, "guests: everyone", {"sub": "u1"}, "no account here yet"),
    "a guest in no such group": (CLUSTER, GUESTS, mail("bo@lab.test", groups=["Lab"]), "no account here yet"),
    **{
        f"a guest who would be {name}": (CLUSTER, GUESTS, mail(name, groups=["lab"]), "no account here yet")
        for name in ("bo", "keeper@lab.test", "joined@lab.test", "taken@lab.test", "a/b@lab.test", "oidc:x@lab.test")
    },
}


@pytest.mark.parametrize(("site", "section", "claims", "name"), ADMITTED.values(), ids=ADMITTED)
def test_who_is_admitted(site, section, claims, name):
    assert user(site, section, claims) == name


@pytest.mark.parametrize(("site", "section", "claims", "said"), REFUSED.values(), ids=REFUSED)
def test_who_is_refused(site, section, claims, said):
    with pytest.raises(Refusal, match=said):
        user(site, section, claims)


def test_one_source_does_not_verify_the_address_in_another():
    assert identity_in(oidc(BY_MAIL), [{"email": "kim@lab.test"}, mail("bo@lab.test")]) == "bo@lab.test"


def test_the_machine_says_where_ordinary_accounts_begin(tmp_path):
    (tmp_path / "login.defs").write_text("#UID_MIN 1\nSYS_UID_MIN 100\nUID_MIN\t\t 5000\nSUB_UID_MIN 100000\n")
    assert [first_ordinary_uid(tmp_path / name) for name in ("login.defs", "absent")] == [5000, 1000]


GROUP_CLAIMS = {
    "a list": ("groups", {"groups": ["/lab/a", "urn:x:b", 7, "", "two\nlines", {}]}, {"/lab/a", "urn:x:b", "7"}),
    "one alone": ("groups", {"groups": "Imaging lab"}, {"Imaging lab"}),
    "none": ("groups", {}, set()),
    "inside another": ("realm_access.roles", {"realm_access": {"roles": ["a"]}}, {"a"}),
    "named by a URL": ("https://lab.test/groups", {"https://lab.test/groups": ["a"]}, {"a"}),
}


@pytest.mark.parametrize(("claim", "claims", "names"), GROUP_CLAIMS.values(), ids=GROUP_CLAIMS)
def test_groups_are_read_from_a_claim(claim, claims, names):
    assert groups_in(oidc(f"groups_claim: '{claim}'"), [claims]) == {f"oidc:{name}" for name in names}


def test_a_providers_group_is_a_whole_item_among_members():
    written = policy('groups: {a: {members: [ada bo, "oidc:/Lab/Imaging core", "oidc:cn=x, ou=y: z", oidc: plain]}}')
    assert written.groups["a"].members == ("ada", "bo", "oidc:/Lab/Imaging core", "oidc:cn=x, ou=y: z", "oidc:plain")


def test_claimed_groups_count_only_for_someone_who_can_still_sign_in():
    directory, groups = Directory({"ada": frozenset({"oidc:x"})}), 'groups: {a: {members: "oidc:x"}}\n'
    listed, unlisted = policy(groups + "oidc: {accounts: {u1: ada}}"), policy(groups)

    assert (directory.person(listed, "ada").groups, directory.members_of(listed, "a")) == (("a",), ["ada"])
    assert (directory.person(unlisted, "ada").groups, directory.members_of(unlisted, "a")) == ((), [])


MISTAKES = {
    "groups: {a: {members: oidc:Imaging lab}}": "Write these as a list",
    "oidc: {identity_claim: email, accounts: {a@x: ada, A@x: bo}}": "a@x and A@x are the same address",
    "oidc: {accounts: {u1: 'unix:staff'}}": "not a user's name",
    "oidc: {accounts: {'': ada}}": "An identity is one line",
    "oidc: {guests: [imaging]}": "one of the provider's groups as oidc:NAME",
    "oidc: {identity_claim: user name}": "not the name of a claim",
}


@pytest.mark.parametrize(("text", "said"), MISTAKES.items())
def test_mistakes_in_the_section_are_refused(text, said):
    with pytest.raises(Refusal, match=f"policy.yaml:1: .*{said}"):
        policy(text)


WARNINGS = {
    "a system account": (MACHINE, "oidc: {accounts: {u1: ada, u2: postgres}}", "postgres is a system account"),
    "no provider": (Site("root", shared=True), "groups: {a: {members: oidc:x}}", "without --oidc-issuer"),
    "a claim of one's own choosing": (MACHINE, "oidc: {identity_claim: nickname}", "choose their own nickname"),
    "guests on one machine": (MACHINE, "oidc: {guests: oidc:x}", "lets nobody in"),
    "an open door": (CLUSTER, "oidc: {guests: everyone}", "everyone whom the provider knows"),
}


@pytest.mark.parametrize(("site", "text", "said"), WARNINGS.values(), ids=WARNINGS)
def test_a_doubtful_policy_is_warned_of_once(site, text, said):
    (warning,) = about_sign_in(site, policy("{}"), policy(text))
    assert said in warning
    assert about_sign_in(site, policy(text), policy(text)) == []


def test_a_groups_administrator_can_neither_map_an_identity_nor_add_a_providers_group():
    before = "groups: {a: {admins: ada, members: [bo]}}\n"
    changes = {before + "oidc: {accounts: {u1: bo}}": "changes oidc", before.replace("bo", "bo, oidc:x"): "oidc: group"}
    for after, said in changes.items():
        with pytest.raises(Refusal, match=said):
            check_delegated(policy(before), policy(after), "ada", "root", lambda _: ())
