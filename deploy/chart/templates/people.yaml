# Roles for those who use "kubectl agbpf". Bind them in this namespace.
{{- range $role, $verbs := dict "agbpf-audit" "[list]" "agbpf-approve" "[list, update]" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $role }}, namespace: {{ $.Release.Namespace | quote }}}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  - {apiGroups: [agbpf.dev], resources: [calls], verbs: {{ $verbs }}}
{{- end }}
---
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
      expression: request.namespace == {{ .Release.Namespace | squote }} && request.name.startsWith('agbpf-')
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: agbpf-exec}
spec: {policyName: agbpf-exec, validationActions: [Deny]}
