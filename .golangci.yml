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
          files: ["$all", "!$test", "!**/internal/nvmltest/**", "!**/internal/opencltest/**", "!**/internal/telemetrytest/**"]
          deny:
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/internal/nvmltest
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/internal/opencltest
            - pkg: github.com/devicehealthreceiver/devicehealthreceiver/internal/telemetrytest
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
