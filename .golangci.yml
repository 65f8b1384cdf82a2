version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    depguard:
      # Imports point one way. Each numbered layer may import only the listed packages of this module.
      # docs/architecture.md explains the order.
      rules:
        public-packages-stand-alone:
          files: ["**/device/*.go", "**/watchdog/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        1-basics:
          files: ["**/internal/{printable,validate,host,problem,writeback}/**", "!$test"]
          list-mode: lax
          deny: &this-module
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver
          allow:
            - github.com/devicehealthreceiver/devicehealthreceiver/device
            - github.com/devicehealthreceiver/devicehealthreceiver/client
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/printable
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/validate
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/problem
        2-rules:
          files: ["**/internal/{health,inventory}/**", "!$test"]
          list-mode: lax
          deny: *this-module
          allow:
            - github.com/devicehealthreceiver/devicehealthreceiver/device
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/validate
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/host
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/health/errorclass
        2-evidence:
          files: ["**/internal/evidence/**", "!$test"]
          list-mode: lax
          deny: *this-module
          allow:
            - github.com/devicehealthreceiver/devicehealthreceiver/device
            - github.com/devicehealthreceiver/devicehealthreceiver/client
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/printable
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/host
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/health
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory
        3-records:
          files: ["**/internal/{event,state,history,kernellog,workloads}/**", "!$test"]
          list-mode: lax
          deny: *this-module
          allow:
            - github.com/devicehealthreceiver/devicehealthreceiver/device
            - github.com/devicehealthreceiver/devicehealthreceiver/watchdog
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/printable
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/validate
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/host
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/health
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/event
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/state
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/kernellog
            - github.com/devicehealthreceiver/devicehealthreceiver/client
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/problem
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/writeback
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence
        3-backends:
          files: ["**/internal/backend/**", "!**/internal/backend/runner/**", "!$test"]
          list-mode: lax
          deny: *this-module
          allow:
            - github.com/devicehealthreceiver/devicehealthreceiver/device
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/printable
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/validate
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/host
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/health
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/backend$
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/drm
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/metal
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cpu
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/nvswitch
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/rdma
            - github.com/devicehealthreceiver/devicehealthreceiver/client
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/problem
        4-check:
          files: ["**/internal/check/**", "!$test"]
          list-mode: lax
          deny: *this-module
          allow:
            - github.com/devicehealthreceiver/devicehealthreceiver/device
            - github.com/devicehealthreceiver/devicehealthreceiver/watchdog
            - github.com/devicehealthreceiver/devicehealthreceiver/client
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/printable
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/health
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/backends
        4-runner:
          files: ["**/internal/backend/runner/**", "!$test"]
          list-mode: lax
          deny: *this-module
          allow:
            - github.com/devicehealthreceiver/devicehealthreceiver/device
            - github.com/devicehealthreceiver/devicehealthreceiver/watchdog
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/health
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/backend$
            - github.com/devicehealthreceiver/devicehealthreceiver/client
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/problem
        5-monitor:
          files: ["**/internal/monitor/**", "!$test"]
          list-mode: lax
          deny: *this-module
          allow:
            - github.com/devicehealthreceiver/devicehealthreceiver/device
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/host
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/health
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/event
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/state
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/kernellog
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/workloads
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/backend$
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner
            - github.com/devicehealthreceiver/devicehealthreceiver/client
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/problem
        5-jobs:
          files: ["**/internal/jobs/**", "!$test"]
          list-mode: lax
          deny: *this-module
          allow:
            - github.com/devicehealthreceiver/devicehealthreceiver/device
            - github.com/devicehealthreceiver/devicehealthreceiver/client
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/host
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/problem
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/health
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/event
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/progress
        6-supervisor:
          files: ["**/internal/supervisor/**", "!$test"]
          list-mode: lax
          deny: *this-module
          allow:
            - github.com/devicehealthreceiver/devicehealthreceiver/device
            - github.com/devicehealthreceiver/devicehealthreceiver/watchdog
            - github.com/devicehealthreceiver/devicehealthreceiver/client
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/validate
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/host
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/state
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/problem
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence
            - github.com/devicehealthreceiver/devicehealthreceiver/internal/jobs
        only-the-list-imports-a-backend:
          files: ["$all", "!**/internal/backend/**", "!**/internal/cli/devicetest/**", "!$test"]
          deny:
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/drm
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/metal
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cpu
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/nvswitch
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/rdma
        only-commands-import-the-command-line:
          files: ["$all", "!**/internal/cli/**", "!**/cmd/**", "!**/tools/**", "!**/internal/testutil/**", "!$test"]
          deny:
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/internal/cli
        only-the-receiver-links-the-kubernetes-client:
          files: ["**/internal/**", "**/cmd/**", "!$test"]
          deny:
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/internal/nodecondition
        the-node-does-not-import-its-users:
          files: ["**/internal/node/**", "!$test"]
          deny:
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/internal/api
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/scraper
        the-receiver-does-not-link-other-components:
          files: ["$all", "!**/filestorage/**", "!**/otlpexporter/**", "!$test"]
          deny:
            - pkg: go.etcd.io/bbolt
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/filestorage
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/otlpexporter
        test-code-is-not-shipped:
          files: ["$all", "!**/internal/testutil/**", "!$test"]
          deny:
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/devicehealthreceiver/devicehealthreceiver]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
