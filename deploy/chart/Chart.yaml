apiVersion: v2
name: agbpf
description: Confines AI agents from inside the Linux kernel
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
