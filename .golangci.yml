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
      rules:
        public-packages-stand-alone:
          files: ["**/device/*.go", "**/watchdog/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        stand-ins-are-not-shipped:
          files: ["$all", "!$test", "!**/internal/testutil/nvmltest/**", "!**/internal/testutil/opencltest/**", "!**/internal/testutil/telemetrytest/**"]
          deny:
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/opencltest
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest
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
