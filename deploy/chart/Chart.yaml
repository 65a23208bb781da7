apiVersion: v2
name: polypod
description: Runs all versions of an application on one node, inside one fixed budget
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
