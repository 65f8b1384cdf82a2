apiVersion: v2
name: devicehealth
description: The Device Health collector on every node
type: application
version: 0.1.0
# The image's default tag. make dist puts its own version here.
appVersion: dev
