# An agent is one pod with a stable name, and keeps its tasks in SQLite on a volume of its own.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: every-agent}
spec:
  serviceName: agents
  replicas: 1
  template:
    metadata: {labels: {role: agent}}
    spec:
      terminationGracePeriodSeconds: 30
      containers:
        - name: agent
          image: stretto
          command: [stretto, serve, --host, 0.0.0.0, --port, "8400", --register, --wait, inf]
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: STRETTO_PUBLIC_URL, value: "http://$(POD).agents.stretto.svc:8400"}
          ports: [{name: http, containerPort: 8400}]
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 90}
          readinessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /.well-known/agent-card.json, port: http}, timeoutSeconds: 10}
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
          volumeMounts: [{name: home, mountPath: /var/lib/stretto}]
      volumes: []
  volumeClaimTemplates:
    - metadata: {name: home}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 5Gi}}
