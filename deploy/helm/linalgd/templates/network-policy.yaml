{{- /* After `helm upgrade --reuse-values` from a chart that lacked them, these values are absent. */}}
{{- $policy := .Values.networkPolicy | default dict }}
{{- if $policy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "linalgd.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "linalgd.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  # A port with no peers gets no rule, since a rule with an empty `from` admits everyone.
  ingress:
    {{- range $port, $peers := dict "grpc" $policy.grpcFrom "http" $policy.httpFrom }}
    {{- if $peers }}
    - ports: [{port: {{ $port }}, protocol: TCP}]
      from: {{ toJson $peers }}
    {{- end }}
    {{- end }}
  egress: {{ toJson $policy.egress }}
{{- end }}
