# One address. It balances connections, not calls.
apiVersion: v1
kind: Service
metadata:
  {{- include "linalgd.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  {{- with .Values.service.ipFamilyPolicy }}
  ipFamilyPolicy: {{ . }}
  {{- end }}
  selector:
    {{- include "linalgd.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
# Resolves to every ready pod, and the SDKs take turns among them. Only this one has the HTTP port,
# so a LoadBalancer never publishes it.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "linalgd.name" . }}-headless
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "linalgd.labels" . | nindent 4 }}
    app.kubernetes.io/component: headless
spec:
  clusterIP: None
  selector:
    {{- include "linalgd.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: http, port: 9464, targetPort: http}
