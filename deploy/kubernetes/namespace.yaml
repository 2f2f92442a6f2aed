apiVersion: v1
kind: Namespace
metadata:
  name: stretto
  labels: {pod-security.kubernetes.io/enforce: restricted}
