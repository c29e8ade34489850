version: "2"

linters:
  default: none
  enable:
    - errcheck
    - errorlint
    - gocritic
    - revive
    - staticcheck
    - unused
  exclusions:
    presets:
      - std-error-handling

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
