version: "2"
run:
  build-tags: [e2e]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      # Imports run one way: services, then the daemons, then internal and localcache.
      rules:
        leaves:
          files: ["**/localcache/**", "**/internal/lake/**"]
          list-mode: lax
          allow:
            - github.com/thermocline/thermocline/localcache
            - github.com/thermocline/thermocline/internal/lake
          deny:
            - pkg: github.com/thermocline/thermocline
              desc: localcache and lake import nothing else of ours
        below-services:
          files: ["$all", "!**/services/**", "!**/cmd/**", "!**/e2e/**", "!**/bench/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/thermocline/thermocline/services, desc: only main imports services}
            - {pkg: github.com/thermocline/thermocline/lineage$, desc: only services imports a daemon}
            - {pkg: github.com/thermocline/thermocline/tagger$, desc: only services imports a daemon}
            - {pkg: github.com/thermocline/thermocline/invalidator$, desc: only services imports a daemon}
            - {pkg: github.com/thermocline/thermocline/cachenode$, desc: only services imports a daemon}
            - {pkg: github.com/thermocline/thermocline/metaproxy$, desc: only services imports a daemon}
            - {pkg: github.com/thermocline/thermocline/gateway$, desc: only services imports a daemon}
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-return
        - name: error-strings
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: var-naming
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
