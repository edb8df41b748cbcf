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
