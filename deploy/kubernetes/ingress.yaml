# Lists what is public, so that /metrics is not.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: coordinator}
spec:
  tls: [{hosts: [mesh.example.com], secretName: mesh-tls}]
  rules:
    - host: mesh.example.com
      http:
        paths:
          - {path: /, pathType: Exact, backend: &to {service: {name: coordinator, port: {name: http}}}}
          - {path: /healthz, pathType: Exact, backend: *to}
          - {path: /openapi.json, pathType: Exact, backend: *to}
          - {path: /.well-known, pathType: Prefix, backend: *to}
          - {path: /a2a, pathType: Prefix, backend: *to}
          - {path: /console, pathType: Prefix, backend: *to}
          - {path: /v1, pathType: Prefix, backend: *to}
