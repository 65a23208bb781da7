apiVersion: v2
name: polypod
description: Blue-green releases inside the room that an application already has
type: application
version: 0.2.0
# This is the image's tag. Each release needs its own, as a node does not pull a tag that it has.
appVersion: 0.2.0
kubeVersion: ">=1.32.0-0"
