apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "dibs.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "dibs.selector" . | nindent 4 }}
  ports:
    - {name: api, port: 8642, targetPort: api}
    - {name: proxy, port: 8643, targetPort: proxy}
