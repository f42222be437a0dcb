# Build the image from deploy/Dockerfile, and push it where the cluster can pull it.
image:
  repository: dibs
  tag: ""  # The chart's appVersion, if empty.
  pullPolicy: IfNotPresent
  pullSecrets: []

# More than one server needs a database.
replicas: 1

# A Secret in the release's namespace that holds a postgresql:// URL. Without one, the state is SQLite on the volume.
database:
  secret: ""
  key: url

# Each server's DIBS_HOME, which also holds the logs of the jobs that it controls.
storage:
  size: 20Gi
  className: ""

# A server's control slots follow from its limits.
resources:
  requests: {cpu: "1", memory: 4Gi}
  limits: {cpu: "2", memory: 4Gi}

service:
  type: ClusterIP

# Where browsers reach the pages, such as https://dibs.example.org. Route it to the Service's port 8642.
pagesUrl: ""

# Signing in with OpenID Connect. It needs pagesUrl; the redirect URI is that, with /sign-in/callback.
oidc:
  issuer: ""
  clientId: ""
  scopes: [email, profile]
  secret: ""  # A Secret in the release's namespace that holds the client's secret. A public client has none.
  key: client-secret

work:
  namespace: ""  # RELEASE-work, if empty.
  createNamespace: true
  # The Pod Security level that Kubernetes enforces there. "baseline" keeps even a stolen token from making a
  # privileged pod. A host_path volume in the policy needs "privileged".
  podSecurity: baseline

# Lets the servers read the kubelets' CPU counters. Without them, no replica is ever stopped as idle.
kubeletMetrics: true

extraArgs: []
nodeSelector: {}
tolerations: []
