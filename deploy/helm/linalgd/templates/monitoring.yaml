{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "linalgd.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "linalgd.selector" . | nindent 6 }}
      app.kubernetes.io/component: headless
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.monitoring.interval }}
      # The dashboard and the rules tell releases apart by this label alone.
      relabelings:
        - action: replace
          targetLabel: job
          replacement: {{ .Release.Namespace }}/{{ include "linalgd.name" . }}
{{- end }}
{{- with .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "linalgd.monitoringMetadata" $ | nindent 2 }}
spec:
  {{- nindent 2 . }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "linalgd.monitoringMetadata" $ | nindent 2 }}
    grafana_dashboard: "1"
data:
  linalgd.json: {{ toJson . }}
{{- end }}
