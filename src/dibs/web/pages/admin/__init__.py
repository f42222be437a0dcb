"""Administration: the policy in forms and as text, its history, nodes and the audit log."""
