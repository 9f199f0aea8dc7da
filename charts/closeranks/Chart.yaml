apiVersion: v2
name: closeranks
description: A topology-aware gang scheduler for GPU clusters
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
keywords: [scheduler, gpu, gang, topology]
