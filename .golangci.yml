version: "2"
run:
  build-tags: [frameworks, clusters, integrations, faults, gpus, scale, device, record]
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nilerr, revive, unconvert, unparam, wastedassign]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
