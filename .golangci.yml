version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    errcheck:
      exclude-functions: # these record a mistake, and return it only so that it can be given a hint
        - (*edk/internal/diag.Error).Hintf
        - (*edk/internal/diag.Error).Suggest
        - (*edk/internal/diag.List).Addf
        - (*edk/internal/expr.compiler).failf
        - (*edk/internal/expr.checker).failf
        - (*edk/internal/expr.checker).reportUnknown
        - (*edk/internal/expr.compiler).reportUnknown
        - (*edk/internal/expr.loop).failf
        - (*edk/internal/expr.call).failf
    misspell:
      mode: restricted
  exclusions:
    presets: [comments, std-error-handling]
formatters:
  enable: [gofmt]
