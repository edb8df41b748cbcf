{{- if .Values.unloadOnUninstall }}
# A daemon that is stopped leaves its programs in force, unless its pod has been annotated.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "agbpf.hook" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "agbpf.hook" . }}
rules: [{apiGroups: [""], resources: [pods], verbs: [list, patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "agbpf.hook" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: agbpf-uninstall}
subjects: [{kind: ServiceAccount, name: agbpf-uninstall, namespace: {{ .Release.Namespace | quote }}}]
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "agbpf.hook" . }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {app.kubernetes.io/name: agbpf, app.kubernetes.io/component: uninstall}
    spec:
      serviceAccountName: agbpf-uninstall
      restartPolicy: Never
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      containers:
        - name: uninstall
          {{- include "agbpf.image" . | nindent 10 }}
          args: [uninstall-helper]
          env: {{- include "agbpf.apiServer" . | indent 12 }}
          resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 256Mi}}
          securityContext:
            runAsUser: 65534
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            capabilities: {drop: [ALL]}
{{- end }}
