image:
  repository: linalgd
  tag: ""  # The chart's appVersion if empty.
  pullPolicy: IfNotPresent
  pullSecrets: []  # Names of Secrets.

replicas: 2  # Unused with autoscaling.

# The server sizes its threads and its memory budget from the limits.
resources:
  requests: {cpu: 2, memory: 4Gi}
  limits: {cpu: 2, memory: 4Gi}

# Flags of docs/server.md, without their dashes, such as `store-bytes: 2GiB`, `slow-job: 250ms` or
# `cpu-target: avx2`. The chart itself sets the listeners and the flags behind `tls`, `tokens`,
# `preload`, `data` and `shutdown`.
flags:
  log-format: json

tls:
  secretName: ""  # A Secret with tls.crt and tls.key. Turns TLS on.
  clientCaSecretName: ""  # A Secret with ca.crt. Clients must then have a certificate from it.

tokens:
  # A Secret whose key `tokens` is the token file, which also sets the tenants of docs/tenants.md.
  # Their `store=` reserves must fit the store of one replica.
  secretName: ""

preload:
  # A volume for --preload, such as `persistentVolumeClaim: {claimName: factors}`.
  volume: {}
  watch: false  # Reread it whenever its files change.

data:
  # A volume for durable tensors, such as `persistentVolumeClaim: {claimName: tensors}`. Every
  # replica writes to it, so it needs ReadWriteMany and working file locks. `flags.data-bytes`
  # limits it.
  volume: {}

# Preloading and the devices' self-test must end within this.
startupSeconds: 300

shutdown:
  # A pod that is being deleted serves on for this long, while Services stop routing to it.
  delaySeconds: 5
  drainSeconds: 30

rollingUpdate:
  maxSurge: 1
  maxUnavailable: 0

service:
  type: ClusterIP  # A headless Service, for clients that balance, is always there too.
  ipFamilyPolicy: ""  # PreferDualStack gives it an address of each family that the cluster has.
  annotations: {}

networkPolicy:
  enabled: false
  # Who may reach each port, as in a NetworkPolicy's `from`. An empty list admits nobody.
  grpcFrom:
    - podSelector: {}  # The pods of this namespace.
  httpFrom:
    - namespaceSelector: {}  # Every pod, so Prometheus too. The kubelet's probes need no rule.
  egress: []  # The server opens no connection, but a service mesh's sidecar needs rules here.

disruptionBudget:
  enabled: true
  maxUnavailable: 1

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}

monitoring:
  serviceMonitor: false  # Needs the Prometheus Operator.
  interval: 15s
  # --set-file monitoring.rules=deploy/prometheus/rules.yml makes a PrometheusRule.
  rules: ""
  # --set-file monitoring.dashboard=deploy/grafana/dashboards/linalgd.json makes a ConfigMap for
  # Grafana's sidecar.
  dashboard: ""
  labels: {}  # Those that your Prometheus selects by, such as `release: kube-prometheus-stack`.

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532  # Lets the server read its Secrets and write to its data volume.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

schedulerName: ""  # `volcano`, if Huawei's device plugin runs in its Volcano mode.
runtimeClassName: ""  # The class of Huawei's container runtime, if that is not the nodes' default.

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
