# TESTFLAGS adds to go test, as in "make test TESTFLAGS=-race".
TESTFLAGS ?=
GOLANGCI_LINT ?= golangci-lint
# Only the race detector needs cgo. One setting for the rest lets them share what is compiled.
export CGO_ENABLED = $(if $(findstring -race,$(TESTFLAGS)),1,0)

.PHONY: build demo test fuzz lint lab lab-down e2e bench soak package reference

build:
	CGO_ENABLED=0 go build -o bin/thermocline ./cmd/thermocline

demo: build
	@bin/thermocline demo

PACKAGES ?= ./...
test:
	go test $(TESTFLAGS) $(PACKAGES)

# go test fuzzes one target at a time. An input that fails is saved in its package's testdata, where it stays a test.
FUZZTIME ?= 1m
fuzz:
	@for package in $$(go list $(PACKAGES)); do for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
		echo "== $$package $$target"; go test $(TESTFLAGS) -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x $$package || exit; \
	done; done

# The linter caches findings with their paths, and misapplies its rules to those of another checkout.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint:
	@command -v $(GOLANGCI_LINT) >/dev/null || { echo "golangci-lint 2 is missing: install it from conda-forge, or see its own instructions" >&2; exit 1; }
	go vet -tags e2e ./...
	$(GOLANGCI_LINT) run --disable govet ./...
	@# For these two small programs, staticcheck would spend minutes on Kubernetes' own packages.
	cd deployments/tools && go vet ./... && $(GOLANGCI_LINT) run --disable staticcheck,govet ./...

reference:
	go test ./services/internal/commands -run TestTheReferenceIsCurrent -args -rewrite-reference

lab:
	e2e/lab/lab.sh up

lab-down:
	e2e/lab/lab.sh down

# The tests that need a real server are those in files with the build tag e2e.
E2E_FILES = $(shell grep -rlx --include='*_test.go' --exclude-dir=.lab '//go:build e2e' .)
# E2E_SKIP is a pattern of the tests to leave out.
E2E_TEST = go test -tags e2e -v -count=1 -timeout 30m $(TESTFLAGS) -skip '$(E2E_SKIP)' \
	-run "^($$(sed -n 's/^func \(Test[A-Za-z0-9_]*\)(t .*/\1/p' $(E2E_FILES) | paste -sd'|' -))$$"
# ./e2e needs Trino's topic, CACHE_LISTEN and the metastore to itself: a database that is dropped there stops a
# proxy's rewrites for a moment. So only packages that use none of them run beside it.
E2E_BESIDE = ./cachenode/ ./gateway/internal/guards/ ./gateway/internal/results/backend/ ./internal/alluxio/ ./internal/hudi/ \
	./internal/jobs/ ./internal/origin/ ./internal/store/ ./invalidator/internal/timelines/
e2e: lab
	$(E2E_TEST) ./e2e/lab
	$(E2E_TEST) -p 2 ./e2e/ $(E2E_BESIDE)
	$(E2E_TEST) -p 2 $(filter-out ./e2e/ ./e2e/lab/ $(E2E_BESIDE),$(sort $(dir $(E2E_FILES))))

# Run it on a quiet machine. A benchmark that lacks its peer or the lab says so, and is skipped.
bench:
	go test -run '^$$' -bench . -benchtime 1x -timeout 0 -p 1 -v ./bench/... ./internal/policy

soak: lab
	go test -tags e2e -run '^$$' -bench '^BenchmarkChaos$$' -benchtime 1x -timeout 0 -v ./bench/chaos

# A commit with no tag of its own gets a version that sorts by time, below every release.
VERSION ?= $(shell git describe --tags --exact-match 2>/dev/null || TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --format=0.0.0-%cd.g%h)
ARCHES ?= amd64 arm64
DIST ?= dist
BUILDFLAGS ?= -trimpath
package:
	BUILDFLAGS='$(BUILDFLAGS)' deployments/packages/build.sh '$(DIST)' '$(VERSION)' $(ARCHES)
