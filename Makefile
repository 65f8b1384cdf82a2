GOLANGCI_LINT_VERSION := v2.15.0
NFPM_VERSION := v2.47.0

# The NVML header marks calls as deprecated that older drivers still need. Silence those warnings.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations
# The Collector builder always uses -trimpath. Use it everywhere, so that all commands share the build cache.
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS 2>/dev/null)) -trimpath
export PATH := $(CURDIR)/_build/tools:$(PATH)

SOURCES := go.mod go.sum internal/health/errorclass/classes.yaml internal/backend/opencl/tester/kernels.cl $(shell find . -name '*.go' -not -name '*_test.go' -not -path './_build/*' -not -path './internal/testutil/*' -not -path './test/*' -not -path './tools/*')
CHECKSUMS := find . \( -name 'generated_*' -o -name documentation.md -o -path './internal/metadata/*' \) -type f | sort | xargs cksum
COLLECTOR := bin/otelcol-devicehealth
CLI := bin/devicehealth
# vet is off because make lint runs it.
TEST_FLAGS := -race -vet=off -count=1
SOAK_FOR ?= 20m
DIST_DIR ?= dist
PLATFORMS ?= linux/amd64 darwin/arm64 darwin/amd64 windows/amd64

quote = '$(subst ','\'',$1)'
# path expands a variable to an absolute, shell-quoted path. A test runs in its package's directory, so a relative path would not
# work.
path = $(call quote,$(if $(filter /%,$(firstword $(value $1))),,$(CURDIR)/)$(value $1))
RUN_FLAG = $(if $(value RUN),-run $(call quote,$(value RUN)))

.PHONY: build install dist run demo test test-system test-jobs bench soak gpu-check generate lint check-generated check-dist check-portable clean FORCE
.DELETE_ON_ERROR:

build: $(COLLECTOR) $(CLI)

# The script reads PREFIX, SYSCONFDIR and DESTDIR.
install: build
	@deploy/install.sh

dist: _build/tools/builder _build/tools/nfpm-$(NFPM_VERSION)/nfpm
	@PATH=$(call quote,$(CURDIR)/_build/tools/nfpm-$(NFPM_VERSION)):$$PATH scripts/dist.sh $(call path,DIST_DIR) $(PLATFORMS)

# With OTLP_ENDPOINT=host:4317, the telemetry is also sent there.
run: build
	@$(COLLECTOR) --config examples/terminal.yaml $(if $(value OTLP_ENDPOINT),--config examples/otlp.yaml) | $(CLI) print

demo: build
	@go run ./internal/testutil/nvmltest/demo

# gotestsum ends with a list of the skipped tests and their reasons, and the output of the failed tests.
# The end-to-end tests mostly wait, so more of them run at once than there are cores.
test: build _build/tools/gotestsum
	@_build/tools/gotestsum --format pkgname --format-hide-empty-pkg \
		--post-run-command 'sh -c "[ $$TESTS_SKIPPED != 0 ] || echo No test was skipped."' -- $(TEST_FLAGS) -parallel 6 ./...

# The first run builds a Linux guest from Debian's packages, which needs root. RUN selects tests by name.
test-system: build
	image=$$(test/guest/build.sh) && kubernetes=$$(scripts/install-kubernetes.sh) && \
		PATH=$$kubernetes:$$PATH go test -v -count=1 -timeout 90m $(RUN_FLAG) ./test/guest -image "$$image"

# Needs root. It installs Slurm and PyTorch, and runs real jobs on them. RUN selects tests by name.
test-jobs: build
	test/jobs/install.sh
	go test -tags jobs -vet=off -count=1 -timeout 30m -v -exec $(call quote,"$(CURDIR)/test/jobs/isolate.sh") $(RUN_FLAG) ./test/jobs

# To compare with other collectors first, set PEER (the nvidia_gpu_exporter executable) and NVML (the directory of an NVML
# library), and optionally NVML_CONFIG, HOSTMETRICS (a collector with the hostmetrics receiver), RELEASE (the collector of an
# earlier release) and NODE_EXPORTER.
bench: build
ifneq ($(value PEER),)
	$(if $(value NVML_CONFIG),MOCK_NVML_CONFIG=$(call path,NVML_CONFIG)) go test ./test/e2e -run '^$$' -bench 'Peers|RDMA' -benchtime 3x -timeout 0 \
		$(if $(value NVML),-nvml $(call path,NVML)) -peer $(call path,PEER) $(if $(value HOSTMETRICS),-hostmetrics $(call path,HOSTMETRICS)) \
		$(if $(value RELEASE),-release $(call path,RELEASE)) $(if $(value NODE_EXPORTER),-node-exporter $(call path,NODE_EXPORTER))
endif
	go test -run '^$$' -bench . -p 1 -timeout 0 ./...

soak: build
	go test ./test/e2e -run Soak -v -count=1 -timeout 0 -soak $(SOAK_FOR) $(if $(SEED),-seed $(SEED))

gpu-check: build
	tools/gpucheck/bundle.sh

# mdatagen names the package after its directory, and a checkout can have any name, so it runs through a symbolic link.
generate: _build/tools/mdatagen _build/tools/enumer
	go generate ./...
	ln -sfn .. _build/devicehealthreceiver
	_build/tools/mdatagen _build/devicehealthreceiver/metadata.yaml; status=$$?; rm _build/devicehealthreceiver; exit $$status

# The linter's cache, and cgo's output in Go's cache, hold absolute paths. With entries from a checkout that is gone, the linter fails.
# So each checkout has its own linter cache, and -trimpath is off, which gives it its own entries in Go's cache.
lint: _build/tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
	GOFLAGS=$(call quote,$(filter-out -trimpath,$(GOFLAGS))) GOLANGCI_LINT_CACHE=$(call quote,$(CURDIR)/_build/lint-cache$(CURDIR)) $< run --build-tags jobs
	go vet -tags jobs ./...

check-generated:
	before=$$($(CHECKSUMS)) && $(MAKE) generate && test "$$before" = "$$($(CHECKSUMS))" || \
		{ echo "Generated files were out of date: commit what make generate wrote." >&2; exit 1; }
	go mod tidy -diff
	go mod tidy -C internal/tools -diff

# These tests run separately, because compiling collectors would make other tests miss their deadlines.
check-dist: build
	go test $(TEST_FLAGS) -timeout 30m -run '^TestDist' ./test/e2e -dist

# The builds for other systems are never run, so optimization is off to save time.
check-portable: build
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -gcflags='all=-N -l -dwarf=false' ./...
	CGO_ENABLED=0 GOOS=windows go build -gcflags='all=-N -l -dwarf=false' ./...
	CGO_ENABLED=0 go build ./...
	CGO_ENABLED=0 go test -vet=off -count=1 -run WithoutCgo ./test/integration

clean:
	rm -rf bin dist _build

# The chart has the version.
$(COLLECTOR): $(SOURCES) builder-config.yaml deploy/helm/devicehealth/Chart.yaml _build/tools/builder $(if $(VERSION),FORCE)
	@echo "Building the collector; the first time takes a few minutes." >&2
	@scripts/build.sh bin _build/collector

# Both executables are built together, so that they have the same version.
$(CLI): $(COLLECTOR)
	@test -e $@ || scripts/build.sh bin _build/collector

_build/tools/builder _build/tools/mdatagen: internal/tools/go.mod
	go build -C internal/tools -o $(call quote,$(CURDIR)/$@) go.opentelemetry.io/collector/cmd/$(@F)

_build/tools/enumer: internal/tools/go.mod
	go build -C internal/tools -o $(call quote,$(CURDIR)/$@) github.com/dmarkham/enumer

_build/tools/gotestsum: internal/tools/go.mod
	go build -C internal/tools -o $(call quote,$(CURDIR)/$@) gotest.tools/gotestsum

_build/tools/golangci-lint-%/golangci-lint:
	GOBIN=$(call quote,$(CURDIR)/$(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*

_build/tools/nfpm-%/nfpm:
	GOBIN=$(call quote,$(CURDIR)/$(@D)) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$*
