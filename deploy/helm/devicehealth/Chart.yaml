apiVersion: v2
name: devicehealth
description: Runs the Device Health collector on every node
type: application
# The project's version. make dist replaces both values with the version being built.
version: 0.2.0
# The image's default tag.
appVersion: "0.2.0"
