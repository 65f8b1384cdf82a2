GOLANGCI_LINT_VERSION := v2.15.0

# NVML's header deprecates calls that older drivers need, and would warn of each.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations
# The builder always trims paths. Whatever does not would compile every package again.
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS 2>/dev/null)) -trimpath
export PATH := $(CURDIR)/_build/tools:$(PATH)

SOURCES := go.mod go.sum internal/health/errorclass/classes.yaml $(shell find . -name '*.go' -not -name '*_test.go' -not -path './_build/*' -not -path './internal/*test/*' -not -path './tools/gpucheck/*')
CHECKSUMS := find . \( -name 'generated_*' -o -name documentation.md -o -path './internal/metadata/*' \) -type f | sort | xargs cksum
COLLECTOR := bin/otelcol-devicehealth
CLI := bin/devicehealth
# make lint runs vet.
GO_TEST := go test -race -vet=off -count=1
SOAK_FOR ?= 20m
DIST_DIR ?= dist
PLATFORMS ?= linux/amd64 darwin/arm64 darwin/amd64 windows/amd64

quote = '$(subst ','\'',$1)'
# A variable's path as one word of the shell. It is absolute, since a test runs in its package's directory.
path = $(call quote,$(if $(filter /%,$(firstword $(value $1))),,$(CURDIR)/)$(value $1))

.PHONY: build install dist run demo test bench soak gpu-check generate lint check-generated check-dist check-portable clean FORCE
.DELETE_ON_ERROR:

build: $(COLLECTOR) $(CLI)

# It reads PREFIX, SYSCONFDIR and DESTDIR.
install: build
	@deploy/install.sh

dist: _build/tools/builder
	@scripts/dist.sh $(call path,DIST_DIR) $(PLATFORMS)

# With OTLP_ENDPOINT=host:4317, the telemetry is also sent there.
run: build
	@$(COLLECTOR) --config examples/terminal.yaml $(if $(value OTLP_ENDPOINT),--config examples/otlp.yaml) | $(CLI) print

demo: build
	@go run ./internal/testutil/nvmltest/demo

# The end-to-end tests mostly wait, so more run at once than there are cores.
test: build
	$(GO_TEST) -parallel 6 ./...

# With PEER (nvidia_gpu_exporter), NVML (a library's directory) and optionally
# NVML_CONFIG and HOSTMETRICS (a collector), it first compares this one with them.
bench: build
ifneq ($(value PEER),)
	$(if $(value NVML_CONFIG),MOCK_NVML_CONFIG=$(call path,NVML_CONFIG)) go test ./test/e2e -run '^$$' -bench Peers -benchtime 3x -timeout 0 \
		$(if $(value NVML),-nvml $(call path,NVML)) -peer $(call path,PEER) $(if $(value HOSTMETRICS),-hostmetrics $(call path,HOSTMETRICS))
endif
	go test -run '^$$' -bench . -p 1 -timeout 0 ./...

soak: build
	go test ./test/e2e -run Soak -v -count=1 -timeout 0 -soak $(SOAK_FOR) $(if $(SEED),-seed $(SEED))

gpu-check: build
	tools/gpucheck/bundle.sh

# mdatagen names the package after the directory, which a checkout need not match.
generate: _build/tools/mdatagen _build/tools/enumer
	go generate ./...
	ln -sfn .. _build/devicehealthreceiver
	_build/tools/mdatagen _build/devicehealthreceiver/metadata.yaml; status=$$?; rm _build/devicehealthreceiver; exit $$status

lint: _build/tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
	$< run
	go vet ./...

check-generated:
	before=$$($(CHECKSUMS)) && $(MAKE) generate && test "$$before" = "$$($(CHECKSUMS))" || \
		{ echo "Generated files were out of date: commit what make generate wrote." >&2; exit 1; }
	go mod tidy -diff
	go mod tidy -C internal/tools -diff

# Apart from the other tests, whose deadlines a busy compiler would make them miss.
check-dist: build
	$(GO_TEST) -timeout 30m -run '^TestDist' ./test/e2e -dist

# What is compiled for other systems is never run, so it is not optimized.
check-portable: build
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -gcflags='all=-N -l -dwarf=false' ./...
	CGO_ENABLED=0 GOOS=windows go build -gcflags='all=-N -l -dwarf=false' ./...
	CGO_ENABLED=0 go build ./...
	CGO_ENABLED=0 go test -vet=off -count=1 -run WithoutCgo .

clean:
	rm -rf bin dist _build

# A new commit alone builds nothing, so that sudo make install needs no compiler. A VERSION that is given does.
$(COLLECTOR): $(SOURCES) builder-config.yaml _build/tools/builder $(if $(VERSION),FORCE)
	@echo "Building the collector; the first time takes a few minutes." >&2
	@scripts/build.sh bin _build/collector

# The two are built together, to have one version.
$(CLI): $(COLLECTOR)
	@test -e $@ || scripts/build.sh bin _build/collector

_build/tools/builder _build/tools/mdatagen: internal/tools/go.mod
	go build -C internal/tools -o $(call quote,$(CURDIR)/$@) go.opentelemetry.io/collector/cmd/$(@F)

_build/tools/enumer: internal/tools/go.mod
	go build -C internal/tools -o $(call quote,$(CURDIR)/$@) github.com/dmarkham/enumer

_build/tools/golangci-lint-%/golangci-lint:
	GOBIN=$(call quote,$(CURDIR)/$(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*
