# The daemon needs hostPID, host paths and CAP_SYS_ADMIN. Keep nothing else in its namespace.
apiVersion: v1
kind: Namespace
metadata:
  name: agbpf
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
# Source: agbpf/crds/toolpolicy.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: toolpolicies.agbpf.dev
spec:
  group: agbpf.dev
  scope: Cluster
  names: {kind: ToolPolicy, plural: toolpolicies, singular: toolpolicy}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: What the pods that it selects may read, write, run and reach.
          type: object
          required: [spec]
          properties:
            spec:
              # A pruned key would be a rule lost in silence, so agbpf sees all, and refuses what it
              # does not know.
              description: As in a policy file. Check it with "agbpf policy check".
              type: object
              x-kubernetes-preserve-unknown-fields: true

---
# Source: agbpf/templates/account.yaml
apiVersion: v1
kind: ServiceAccount
metadata: {name: agbpf, namespace: "agbpf"}
---
# Source: agbpf/templates/daemonset.yaml
apiVersion: v1
kind: ConfigMap
metadata: {name: agbpf, namespace: "agbpf"}
data:
  agbpf.yaml: |
    metrics:
      listen: :9464
    retention:
      maxSize: 1G
      minAge: 3d
---
# Source: agbpf/templates/account.yaml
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
# Source: agbpf/templates/account.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: agbpf}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: agbpf}
subjects: [{kind: ServiceAccount, name: agbpf, namespace: "agbpf"}]

---
# Source: agbpf/templates/people.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: agbpf-approve, namespace: "agbpf"}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  - {apiGroups: [agbpf.dev], resources: [calls], verbs: [list, update]}
---
# Source: agbpf/templates/people.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: agbpf-audit, namespace: "agbpf"}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  - {apiGroups: [agbpf.dev], resources: [calls], verbs: [list]}
---
# Source: agbpf/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agbpf, namespace: "agbpf"}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: agbpf, app.kubernetes.io/component: daemon}
  # A node has one daemon at a time. Its programs stay in force between two.
  updateStrategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: agbpf, app.kubernetes.io/component: daemon}
      annotations: {agbpf.dev/config: "dc39d4be6097523f"}
    spec:
      serviceAccountName: agbpf
      hostPID: true
      enableServiceLinks: false
      priorityClassName: "system-node-critical"
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: [{"operator":"Exists"}]
      imagePullSecrets: []
      containers:
        - name: agbpf
          image: "localhost/agbpf:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [daemon, --kubernetes]
          env:
            - {name: AGBPF_NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: AGBPF_POD_LOGS, value: "/var/log/pods"}            
          ports: [{name: metrics, containerPort: 9464}]
          startupProbe: {httpGet: {path: /livez, port: metrics}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 120}
          livenessProbe: {httpGet: {path: /livez, port: metrics}, periodSeconds: 20, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, timeoutSeconds: 5}
          resources: {"limits":{"memory":"1Gi"},"requests":{"cpu":"100m","memory":"128Mi"}}
          securityContext:
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            # The runtime's profile refuses mounts, and writes to /sys/fs/bpf.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
            capabilities:
              drop: [ALL]
              add:
                - SYS_ADMIN # loading the programs, and joining the host's cgroup namespace
                - NET_ADMIN # the packet programs
                - SYSLOG # two addresses in /proc/kallsyms, for the cache of paths
                - SYS_PTRACE # other pods' entries in /proc
                - DAC_READ_SEARCH # their files, to resolve a policy
                - DAC_OVERRIDE # making the canary's cgroup
                - KILL # waking a held process, and ending its own children
                - SETUID # those children give up root
                - SETGID
          volumeMounts:
            - {name: config, mountPath: /etc/agbpf, readOnly: true}
            - {name: pins, mountPath: /sys/fs/bpf}
            - {name: cgroups, mountPath: /sys/fs/cgroup}
            - {name: run, mountPath: /run/agbpf}
            - {name: state, mountPath: /var/lib/agbpf}
            - {name: log, mountPath: /var/log/agbpf}
      volumes:
        - name: config
          projected:
            defaultMode: 0400
            sources:
              - configMap: {name: agbpf}
        - {name: pins, hostPath: {path: /sys/fs/bpf, type: Directory}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: run, hostPath: {path: /run/agbpf, type: DirectoryOrCreate}}
        - {name: state, hostPath: {path: /var/lib/agbpf, type: DirectoryOrCreate}}
        - {name: log, hostPath: {path: /var/log/agbpf, type: DirectoryOrCreate}}

---
# Source: agbpf/templates/people.yaml
# Roles for those who use "kubectl agbpf". Bind them in this namespace.
---
# Source: agbpf/templates/people.yaml
# The plugin works by exec, which in these pods is root on the node. This keeps those roles to the
# plugin's commands, and has an answer carry the name of whoever gave it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: agbpf-exec}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CONNECT], resources: [pods/exec]}
  matchConditions:
    - name: ours
      expression: request.namespace == 'agbpf' && request.name.startsWith('agbpf-')
    - name: not-an-administrator
      expression: "!authorizer.group('').resource('pods').namespace(request.namespace).check('create').allowed()"
  variables:
    - name: words
      expression: object.command
    - name: verb
      expression: "size(variables.words) > 1 && variables.words[0] == 'agbpf' ? variables.words[1] : ''"
    - name: answers
      expression: variables.verb in ['approve', 'deny']
  validations:
    - expression: variables.answers || variables.verb in ['tail', 'approvals']
      message: Here you may run only agbpf tail, approvals, approve and deny.
      reason: Forbidden
    - expression: >-
        authorizer.group('agbpf.dev').resource('calls').namespace(request.namespace)
        .check(variables.answers ? 'update' : 'list').allowed()
      message: That needs the role agbpf-approve, or only to look, agbpf-audit.
      reason: Forbidden
    - expression: >-
        !variables.answers || (size(variables.words) > 2 &&
        variables.words[2].startsWith('--reason=' + request.userInfo.username + ': '))
      message: "An answer must start with --reason='YOUR-NAME: ', as kubectl agbpf sends it."
      reason: Forbidden
---
# Source: agbpf/templates/people.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: agbpf-exec}
spec: {policyName: agbpf-exec, validationActions: [Deny]}
