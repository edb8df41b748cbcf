# For a job that nobody watches: coding-agent, but what would ask is refused at once. Extend it with
# the hosts that the build needs.
apiVersion: agbpf.dev/v1
kind: ToolPolicy
metadata:
  name: ci
spec:
  extends: [builtin:coding-agent]
  approval: {enabled: false}
  rules:
    # The checkout is thrown away anyway.
    - name: mass-delete
      override: true
      action: allow
      delete: ["${WORKSPACE}"]

  tests:
    - {write: ./src/main.c, expect: allow}
    - {delete: ./src/main.c, spent: true, expect: allow}
    - {exec: git push, expect: deny}
    - {write: ./.git/hooks/pre-commit, expect: deny}
    - {connect: "example.com:443", expect: deny}
    - {connect: "api.anthropic.com:443", expect: allow}
