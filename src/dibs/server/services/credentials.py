"""What each attempt of a replica is told about itself. It is worked out from one key, so none of it is stored."""

import hmac
import re
from typing import NamedTuple

from dibs.core.jobs.ids import AttemptId, JobId
from dibs.core.reasons import Refusal


class Credentials(NamedTuple):
    key: bytes

    def environment_of(self, replica: AttemptId, service: str) -> dict[str, str]:
        return {
            "DIBS_SERVICE": service,
            "DIBS_REPLICA_ID": str(replica.job),
            "DIBS_REPLICA_TOKEN": self._token_of(replica),
            "DIBS_SECRET": self.secret_of(replica),
        }

    def secret_of(self, replica: AttemptId) -> str:
        """The proxy shows it to the replica. It is not the token, since an app may show it to its visitors."""
        return self._signature("secret", replica)

    def replica_with(self, token: str) -> AttemptId:
        if match := re.fullmatch(r"replica\.([0-9]{1,15}_[0-9]{1,9})\.([0-9]{1,9})\.[0-9a-f]+", token):
            replica = AttemptId(JobId.parse(match[1]), int(match[2]))
            if hmac.compare_digest(token, self._token_of(replica)):
                return replica
        raise Refusal("unauthenticated", "This is for replicas. Send the DIBS_REPLICA_TOKEN that each is given.")

    def _token_of(self, replica: AttemptId) -> str:
        return f"replica.{replica.job}.{replica.attempt}.{self._signature('token', replica)}"

    def _signature(self, purpose: str, replica: AttemptId) -> str:
        return hmac.digest(self.key, f"{purpose} {replica.job} {replica.attempt}".encode(), "sha256").hex()[:48]
