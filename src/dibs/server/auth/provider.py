"""Signing in with OpenID Connect, from the button to the session."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from dibs.core.reasons import Refusal
from dibs.server.auth.access import Caller, Site
from dibs.server.auth.challenges import Challenges
from dibs.server.auth.claims import Claims, are_enough, groups_in, identity_in
from dibs.server.auth.identities import Identity, guest_name, user_for
from dibs.server.auth.sessions import add_session
from dibs.server.writer.batch import Batch
from dibs.server.writer.loop import Writer
from dibs.store.tables import claimed_groups
from dibs.store.tables.sessions import Session
from dibs.web.provider_port import BEGIN_PATH, CALLBACK_PATH

if TYPE_CHECKING:
    from dibs.server.auth.exchange import Exchange


class OpenIdProvider:
    def __init__(self, writer: Writer, site: Site) -> None:
        assert site.provider is not None
        self._writer, self._site, self._settings = writer, site, site.provider
        self.name, self.begin_url = site.provider.name, f"{site.pages_url}{BEGIN_PATH}"
        self._challenges = Challenges(writer.store.signing_key("sign-in"))
        self._exchange: Exchange | None = None
        self._loading = asyncio.Lock()

    async def begin(self, browser: str, *, afresh: bool) -> str:
        challenge = self._challenges.issue(browser, self._writer.clock.now())
        return await (await self._loaded()).authorization_url(challenge, afresh=afresh)

    async def finish(self, browser: str, answer: Mapping[str, str]) -> str:
        writer = self._writer
        challenge = self._challenges.recall(browser, answer.get("state", ""), writer.clock.now())
        sources = await (await self._loaded()).claims(challenge, answer, partial(are_enough, writer.state.policy.oidc))
        return await writer.change(partial(self._admit, sources))

    async def _loaded(self) -> "Exchange":
        """Its libraries take a good part of a second to import, which the scheduler should not wait for."""

        def load() -> "Exchange":
            from dibs.server.auth.exchange import Exchange

            return Exchange(self._settings, f"{self._site.pages_url}{CALLBACK_PATH}")

        async with self._loading:
            self._exchange = self._exchange or await asyncio.to_thread(load)
        return self._exchange

    def _admit(self, sources: list[Claims], batch: Batch) -> str:
        site, oidc = self._site, batch.state.policy.oidc
        value, groups = identity_in(oidc, sources), groups_in(oidc, sources)
        try:
            user = user_for(site, oidc, value, lambda _: groups)
        except Refusal:
            # A guest who has left the groups that let them in loses their other sessions and their tokens too.
            if (guest := guest_name(site, oidc, value)) and guest in self._writer.directory.claimed:
                self._record(batch, guest, groups)
            raise
        self._record(batch, user, groups)
        batch.audit(Caller(user), "session.begin", user, identity=value)
        identity = Identity(self._settings.issuer, oidc.identity_claim, value)
        return add_session(batch, Session(user, identity=str(identity)))

    def _record(self, batch: Batch, user: str, groups: frozenset[str]) -> None:
        self._writer.directory.claimed[user] = groups  # If the commit fails, the writer reads these again.
        batch.write(claimed_groups.recording(user, groups, batch.state.now))
        batch.meet(user)
