# The research team. agent-patch.yaml adds all that agents have in common.
apiVersion: v1
kind: Service
metadata: {name: agents}
spec:
  clusterIP: None
  # An agent registers before its first probe, and the coordinator fetches its card at once.
  publishNotReadyAddresses: true
  selector: {role: agent}
  ports: [{name: http, port: 8400}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: research-planner}
spec:
  selector: {matchLabels: {agent: research-planner}}
  template:
    metadata: {labels: {agent: research-planner}}
    spec:
      containers:
        - name: agent
          args: [stretto_agents.research.planner:agent]
          envFrom: [{configMapRef: {name: agents}}, {secretRef: {name: research-planner}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: researcher}
spec:
  selector: {matchLabels: {agent: researcher}}
  template:
    metadata: {labels: {agent: researcher}}
    spec:
      containers:
        - name: agent
          args: [stretto_agents.research.researcher:agent]
          envFrom: [{configMapRef: {name: agents}}, {secretRef: {name: researcher}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: research-analyst}
spec:
  selector: {matchLabels: {agent: research-analyst}}
  template:
    metadata: {labels: {agent: research-analyst}}
    spec:
      containers:
        - name: agent
          args: [stretto_agents.research.analyst:agent]
          envFrom: [{configMapRef: {name: agents}}, {secretRef: {name: research-analyst}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: research-reviewer}
spec:
  selector: {matchLabels: {agent: research-reviewer}}
  template:
    metadata: {labels: {agent: research-reviewer}}
    spec:
      containers:
        - name: agent
          args: [stretto_agents.research.reviewer:agent]
          envFrom: [{configMapRef: {name: agents}}, {secretRef: {name: research-reviewer}}]
