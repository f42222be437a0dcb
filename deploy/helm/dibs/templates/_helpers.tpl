{{- define "dibs.workNamespace" -}}
{{- $name := .Values.work.namespace | default (printf "%s-work" .Release.Name) -}}
{{- if eq $name .Release.Namespace -}}
{{- fail "work.namespace must differ from the release's: whoever can make pods in a namespace can read its Secrets." -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{- define "dibs.selector" -}}
app.kubernetes.io/name: dibs
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "dibs.labels" -}}
{{ include "dibs.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "dibs.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ .Release.Name }}
    namespace: {{ .Release.Namespace }}
{{- end }}
