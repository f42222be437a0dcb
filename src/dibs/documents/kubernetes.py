"""The policy's `kubernetes` section."""

from dibs.core.policy.kubernetes import Kubernetes
from dibs.documents.fields import Document, Duration


class KubernetesSection(Document):
    start_within: Duration | None = None

    def settings(self) -> Kubernetes:
        return Kubernetes(**self.given())
