apiVersion: v1
kind: ServiceAccount
metadata: {name: agbpf, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: agbpf}
rules:
  - {apiGroups: [agbpf.dev], resources: [toolpolicies], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # The API server's own addresses, for when kube-proxy has not started.
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [kubernetes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: agbpf}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: agbpf}
subjects: [{kind: ServiceAccount, name: agbpf, namespace: {{ .Release.Namespace | quote }}}]
