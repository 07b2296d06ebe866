# Use this in place of values-ascend.yaml for the Ascend 950, whose resource has another name.
# The image is the `ascend` target, built with ASCEND_CHIPS=a5.
# The host paths need a namespace whose Pod Security level is `privileged`.
image:
  repository: linalgd-ascend

flags:
  device: ascend

# Asking for the NPU is what puts a pod on an Ascend node.
resources:
  requests: {cpu: 4, memory: 32Gi, huawei.com/npu: 1}
  limits: {cpu: 4, memory: 32Gi, huawei.com/npu: 1}

tolerations:
  - {key: huawei.com/npu, operator: Exists, effect: NoSchedule}

# A surge would wait for a spare card.
rollingUpdate:
  maxSurge: 0
  maxUnavailable: 1

podSecurityContext:
  supplementalGroups: [1000]  # The group that owns /dev/davinci* on your nodes.

extraVolumes:
  - {name: driver, hostPath: {path: /usr/local/Ascend/driver, type: Directory}}
  - {name: install-info, hostPath: {path: /etc/ascend_install.info, type: File}}
  - {name: cann-logs, emptyDir: {sizeLimit: 1Gi}}
extraVolumeMounts:
  - {name: driver, mountPath: /usr/local/Ascend/driver, readOnly: true}
  - {name: install-info, mountPath: /etc/ascend_install.info, readOnly: true}
  - {name: cann-logs, mountPath: /tmp}
