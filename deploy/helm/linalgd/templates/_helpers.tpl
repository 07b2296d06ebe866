{{/* Always contains "linalgd", which the alerts look for, and leaves room for "-headless". */}}
{{- define "linalgd.name" -}}
{{- if contains "linalgd" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ .Release.Name | trunc 46 | trimSuffix "-" }}-linalgd
{{- end -}}
{{- end }}

{{- define "linalgd.selector" -}}
app.kubernetes.io/name: linalgd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "linalgd.labels" -}}
{{ include "linalgd.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "linalgd.metadata" -}}
name: {{ include "linalgd.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "linalgd.labels" . | nindent 2 }}
{{- end }}

{{- define "linalgd.monitoringMetadata" -}}
{{ include "linalgd.metadata" . }}
  {{- with .Values.monitoring.labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
