"""The policy's `nomad` section."""

from dibs.core.policy.nomad import Nomad
from dibs.documents.fields import Document, Duration


class NomadSection(Document):
    start_within: Duration | None = None

    def settings(self) -> Nomad:
        return Nomad(**self.given())
