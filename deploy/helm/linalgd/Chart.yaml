apiVersion: v2
name: linalgd
description: A gRPC service for batched linear algebra on resident tensors
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.27.0-0"
