{{- if .Values.work.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "dibs.workNamespace" . }}
  labels:
    {{- include "dibs.labels" . | nindent 4 }}
    pod-security.kubernetes.io/enforce: {{ .Values.work.podSecurity }}
  annotations:
    helm.sh/resource-policy: keep  # Work outlives the servers.
{{- end }}
