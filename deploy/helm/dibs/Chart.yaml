apiVersion: v2
name: dibs
description: A scheduler that shares a lab's compute among its people, and can always say why.
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.30.0-0"
