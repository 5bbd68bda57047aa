apiVersion: v2
name: firn
description: Unique, time-ordered 64-bit IDs over gRPC and HTTP
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.27.0-0"
