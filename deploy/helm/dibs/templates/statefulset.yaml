{{- if and (gt (int .Values.replicas) 1) (not .Values.database.secret) }}
{{- fail "More than one server needs PostgreSQL. Put its URL in a Secret, and name that in database.secret." }}
{{- end }}
{{- if and .Values.oidc.issuer (not (and .Values.oidc.clientId .Values.pagesUrl)) }}
{{- fail "oidc.issuer also needs oidc.clientId and pagesUrl." }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "dibs.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ .Release.Name }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "dibs.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "dibs.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      enableServiceLinks: false  # They would be named DIBS_*.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "dibs.selector" . | nindent 20 }}
      containers:
        - name: server
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [dibs, server, run]
          args:
            - --shared
            - --role=control
            - --kubernetes=in-cluster
            - --namespace={{ include "dibs.workNamespace" . }}
            - --listen=0.0.0.0:8642
            - --proxy-listen=0.0.0.0:8643
            - --peer-listen=$(POD_IP):8644
            - --site-url=http://{{ .Release.Name }}.{{ .Release.Namespace }}.svc:8642
            {{- with .Values.pagesUrl }}
            - {{ print "--pages-url=" . | quote }}
            {{- end }}
            {{- if .Values.oidc.issuer }}
            - {{ print "--oidc-issuer=" .Values.oidc.issuer | quote }}
            - {{ print "--oidc-client-id=" .Values.oidc.clientId | quote }}
            - {{ print "--oidc-scopes=" (join "," .Values.oidc.scopes) | quote }}
            {{- if .Values.oidc.secret }}
            - --oidc-client-secret-file=/etc/dibs/oidc/client-secret
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: DIBS_HOME
              value: /var/lib/dibs/home  # Below the mount, so that the server owns it.
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            {{- with .Values.database.secret }}
            - name: DIBS_DATABASE
              valueFrom:
                secretKeyRef:
                  name: {{ . | quote }}
                  key: {{ $.Values.database.key | quote }}
            {{- end }}
          ports:
            - {name: api, containerPort: 8642}
            - {name: proxy, containerPort: 8643}
            - {name: peers, containerPort: 8644}
          startupProbe:
            httpGet: {path: /healthz, port: api}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: api}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: api}
            timeoutSeconds: 10  # A server stands still while it waits for the database.
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/dibs}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.oidc.secret }}
            - {name: oidc, mountPath: /etc/dibs/oidc, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with .Values.oidc.secret }}
        - name: oidc
          secret:
            secretName: {{ . | quote }}
            items: [{key: {{ $.Values.oidc.key | quote }}, path: client-secret}]
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: home
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.storage.size }}
