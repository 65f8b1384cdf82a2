apiVersion: v2
name: devicehealth
description: Runs the Device Health collector on every node
type: application
version: 0.1.0
# The image's default tag. make dist replaces it with the version being built.
appVersion: dev
