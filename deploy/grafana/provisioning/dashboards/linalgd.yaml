apiVersion: 1
providers:
  - name: linalgd
    type: file
    options:
      path: /etc/linalgd/dashboards
