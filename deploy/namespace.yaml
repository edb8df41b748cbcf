# The daemon needs hostPID, host paths and CAP_SYS_ADMIN. Keep nothing else in its namespace.
apiVersion: v1
kind: Namespace
metadata:
  name: agbpf
  labels: {pod-security.kubernetes.io/enforce: privileged}
