"""The API, called as the person who is signed in."""

import json
from collections.abc import Mapping
from typing import Any

from dibs.core.reasons import Refusal
from dibs.web.addresses import query_of
from dibs.web.host import Answer, Host, Question

Json = Any


class Refused(Refusal):
    """By the API."""

    def __init__(self, answer: Answer) -> None:
        error = json.loads(answer.body)["error"]
        super().__init__(error["code"], error["message"], **error["details"])
        self.status = answer.status


class Api:
    """Each call takes a pattern, its segments, and the query: get("/jobs/{}/events", 12, limit=5)."""

    def __init__(self, host: Host, session: str) -> None:
        self._host, self._session = host, session

    async def get(self, pattern: str, /, *segments: object, **query: object) -> Json:
        return await self._json("GET", pattern, segments, query, None)

    async def post(self, pattern: str, /, *segments: object, body: Json = None, **query: object) -> Json:
        return await self._json("POST", pattern, segments, query, body)

    async def put(self, pattern: str, /, *segments: object, body: Json = None, **query: object) -> Json:
        return await self._json("PUT", pattern, segments, query, body)

    async def patch(self, pattern: str, /, *segments: object, body: Json = None, **query: object) -> Json:
        return await self._json("PATCH", pattern, segments, query, body)

    async def delete(self, pattern: str, /, *segments: object, **query: object) -> Json:
        return await self._json("DELETE", pattern, segments, query, None)

    async def ask(
        self,
        method: str,
        pattern: str,
        /,
        *segments: object,
        query: dict[str, object] | None = None,
        body: Json = None,
        headers: Mapping[str, str] | None = None,
    ) -> Answer:
        """For headers, or an answer that is not JSON."""
        # No segment may become two, or none, and so reach another route.
        path = "/api/v1" + pattern.format(*(str(segment).replace("/", "%2F") or "%20" for segment in segments))
        sent = {"content-type": "application/json"} | {name.lower(): value for name, value in (headers or {}).items()}
        content = b"" if body is None else json.dumps(body).encode()
        answer = await self._host.ask(self._session, Question(method, path, query_of(query or {}), sent, content))
        if answer.status >= 400:
            raise Refused(answer)
        return answer

    async def _json(
        self, method: str, pattern: str, segments: tuple[object, ...], query: dict[str, object], body: Json
    ) -> Json:
        answer = await self.ask(method, pattern, *segments, query=query, body=body)
        return json.loads(answer.body) if answer.body else None
