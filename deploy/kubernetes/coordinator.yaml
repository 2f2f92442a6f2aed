apiVersion: apps/v1
kind: Deployment
metadata: {name: coordinator}
spec:
  replicas: 2
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  selector: {matchLabels: {role: coordinator}}
  template:
    metadata:
      labels: {role: coordinator}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8400"}
    spec:
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {role: coordinator}}
      containers:
        - name: coordinator
          image: stretto
          args: [coordinator, --host, 0.0.0.0, --port, "8400"]
          envFrom: [{configMapRef: {name: coordinator}}]
          ports: [{name: http, containerPort: 8400}]
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 90}
          readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          # Not /healthz: a restart does not bring the database back.
          livenessProbe: {httpGet: {path: /.well-known/jwks.json, port: http}, timeoutSeconds: 10}
          # Serves on until the ingress has heard that it is leaving.
          lifecycle: {preStop: {exec: {command: [sleep, "10"]}}}
          resources: {requests: {cpu: 500m, memory: 512Mi}, limits: {memory: 1Gi}}
          volumeMounts:
            - {name: keys, mountPath: /run/keys, readOnly: true}
            - {name: home, mountPath: /var/lib/stretto}
            - {name: artifacts, mountPath: /artifacts}
      volumes:
        - {name: keys, secret: {secretName: coordinator, defaultMode: 0440}}
        - {name: home, emptyDir: {}}
        - {name: artifacts, persistentVolumeClaim: {claimName: artifacts}}
---
apiVersion: v1
kind: Service
metadata: {name: coordinator}
spec:
  selector: {role: coordinator}
  ports: [{name: http, port: 8400, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: coordinator}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {role: coordinator}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: artifacts}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 20Gi}}
