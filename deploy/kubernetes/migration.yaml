apiVersion: batch/v1
kind: Job
metadata:
  name: migration
  labels: {role: migration}
spec:
  backoffLimit: 4
  ttlSecondsAfterFinished: 600
  template:
    metadata: {labels: {role: migration}}
    spec:
      restartPolicy: Never
      containers:
        - name: migration
          image: stretto
          args: [migrate]
          env: [{name: STRETTO_SETTINGS_DIR, value: /run/keys}]
          volumeMounts: [{name: keys, mountPath: /run/keys, readOnly: true}]
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 512Mi}}
      volumes:
        - name: keys
          secret:
            secretName: coordinator
            defaultMode: 0440
            items: [{key: STRETTO_DATABASE_URL, path: STRETTO_DATABASE_URL}]
