VERSION   ?= $(shell sed -n 's/^\#\# \([0-9][^ ]*\).*/\1/p' CHANGELOG.md | head -n 1)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
FUZZTIME  ?= 10s
BENCH     ?= --dir $(HOME)/edk-bench

.PHONY: demo edk test lint fuzz bench pgo release

demo: edk
	cd examples/join && ../../edk template deploy -ycw demo --root .edk
	cd examples/join && ../../edk stream get "Pipeline.My Pipeline" -w demo --root .edk

edk:
	go build -o edk ./cmd/edk

test:
	go test ./...

lint:
	go vet ./...
	golangci-lint run ./...

fuzz:
	@set -e; for package in $$(go list ./...); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			echo "$$package $$target"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) $$package; \
		done; \
	done

bench:
	python3 bench/run.py $(BENCH)

release:
	.ci/release $(VERSION) $(PLATFORMS)

# The compiler finds the profile by its name. -trimpath keeps local paths out of it.
pgo:
	@set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	go build -trimpath -o "$$work/edk" ./cmd/edk; \
	folders=$$(python3 bench/run.py $(BENCH) --prepare jobs shapes); \
	for folder in $$folders; do for run in 1 2 3; do \
		rm -rf "$$work/root"; \
		(cd "$$folder" && EDK_CPUPROFILE="$$work/$${folder##*/}$$run.prof" "$$work/edk" template deploy -ycw w --root "$$work/root" >/dev/null); \
		if [ "$${folder##*/}" = export ]; then for format in csv jsonl parquet; do \
			EDK_CPUPROFILE="$$work/$$format$$run.prof" "$$work/edk" stream get lines -w w --root "$$work/root" -o "$$work/out.$$format"; \
		done; fi; \
	done; done; \
	go tool pprof -proto "$$work"/*.prof >cmd/edk/default.pgo
