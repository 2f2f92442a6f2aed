# Nothing is allowed but what is listed. Other namespaces are known by labels that you give them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: names-only}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: into-coordinator}
spec:
  podSelector: {matchLabels: {role: coordinator}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {stretto/ingress: "true"}}
        - namespaceSelector: {matchLabels: {stretto/monitoring: "true"}}
      ports: [{port: 8400}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: into-agents}
spec:
  podSelector: {matchLabels: {role: agent}}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {matchLabels: {role: coordinator}}}]
      ports: [{port: 8400}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: out-of-servers}
spec:
  podSelector: {matchExpressions: [{key: role, operator: In, values: [coordinator, agent]}]}
  policyTypes: [Egress]
  egress:
    - to: [{podSelector: {matchLabels: {role: agent}}}]
      ports: [{port: 8400}]
    # Agents reach the coordinator at its public address.
    - to: [{namespaceSelector: {matchLabels: {stretto/ingress: "true"}}}]
    - to: [{namespaceSelector: {matchLabels: {stretto/monitoring: "true"}}}]
      ports: [{port: 4318}]
    # Models, issuers, object stores and other teams' agents, at public addresses.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports: [{port: 443}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: out-to-database}
spec:
  podSelector: {matchExpressions: [{key: role, operator: In, values: [coordinator, migration]}]}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 5432}]
