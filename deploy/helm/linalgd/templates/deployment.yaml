{{- $tls := .Values.tls }}
{{- if and $tls.clientCaSecretName (not $tls.secretName) }}
{{- fail "tls.clientCaSecretName needs tls.secretName: clients show certificates only over TLS" }}
{{- end }}
{{- if and .Values.preload.watch (not .Values.preload.volume) }}
{{- fail "preload.watch needs preload.volume" }}
{{- end }}
{{- $data := .Values.data | default dict }}
{{- $secrets := dict "tls" $tls.secretName "client-ca" $tls.clientCaSecretName "tokens" .Values.tokens.secretName -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "linalgd.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {{ toJson .Values.rollingUpdate }}
  selector:
    matchLabels:
      {{- include "linalgd.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "linalgd.labels" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      # A Service named linalgd would add variables that look like the server's settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.shutdown.delaySeconds .Values.shutdown.drainSeconds 5 }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      {{- with .Values.schedulerName }}
      schedulerName: {{ quote . }}
      {{- end }}
      {{- with .Values.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "linalgd.selector" . | nindent 14 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: linalgd
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            # With no host, these take IPv4 and IPv6, whichever the pod has.
            - --listen=:50051
            - --http-listen=:9464
            - --drain-timeout={{ .Values.shutdown.drainSeconds }}s
            {{- if $tls.secretName }}
            - --tls-cert=/etc/linalgd/tls/tls.crt
            - --tls-key=/etc/linalgd/tls/tls.key
            {{- end }}
            {{- if $tls.clientCaSecretName }}
            - --tls-client-ca=/etc/linalgd/client-ca/ca.crt
            {{- end }}
            {{- if .Values.tokens.secretName }}
            - --token-file=/etc/linalgd/tokens/tokens
            {{- end }}
            {{- if .Values.preload.volume }}
            - --preload=/var/lib/linalgd/preload
            {{- end }}
            {{- if .Values.preload.watch }}
            - --preload-watch
            {{- end }}
            {{- if $data.volume }}
            - --data-dir=/var/lib/linalgd/data
            {{- end }}
            {{- range $name, $value := .Values.flags }}
            {{- /* Helm reads numbers as floats, and only toJson prints a million as 1000000. */}}
            - {{ printf "--%s=%v" $name (ternary $value (toJson $value) (kindIs "string" $value)) | quote }}
            {{- end }}
          env: {{ toJson .Values.extraEnv }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 9464}
          # Kubernetes' gRPC probes cannot speak TLS. The HTTP port is always plain.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: {{ .Values.startupSeconds }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec:
                command: [sleep, {{ quote .Values.shutdown.delaySeconds }}]
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson .Values.resources }}
          securityContext: {{ toJson .Values.securityContext }}
          # No subPath: a file mounted that way would never see a renewed certificate.
          volumeMounts:
            {{- range $volume, $secret := $secrets }}
            {{- if $secret }}
            - {name: {{ $volume }}, mountPath: /etc/linalgd/{{ $volume }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- if .Values.preload.volume }}
            - {name: preload, mountPath: /var/lib/linalgd/preload, readOnly: true}
            {{- end }}
            {{- if $data.volume }}
            - {name: data, mountPath: /var/lib/linalgd/data}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- $keys := dict "tls" (list "tls.crt" "tls.key") "client-ca" (list "ca.crt") "tokens" (list "tokens") }}
        {{- range $volume, $secret := $secrets }}
        {{- if $secret }}
        - name: {{ $volume }}
          secret:
            secretName: {{ quote $secret }}
            defaultMode: 0440
            # Only these, since an authority's Secret may hold its key too.
            items:
              {{- range get $keys $volume }}
              - {key: {{ . }}, path: {{ . }}}
              {{- end }}
        {{- end }}
        {{- end }}
        {{- with .Values.preload.volume }}
        - name: preload
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- with $data.volume }}
        - name: data
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
