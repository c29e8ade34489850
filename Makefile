# Go and cargo know what is out of date, so every target here is phony.
.PHONY: all library install dist check-install test test-proofs test-gpu test-kernels gpu-check gpu-check-program demo simulate mutants chaos bench interop interop-quick devnet lint-peer lint reference clean help
.NOTPARALLEL:

# A target that needs another library than the programs' keeps its workspace in a directory of its own.
BUILD_DIR := .build
export GPU CUDA_ARCHS MULTICORE PORTABLE FETCH PREFIX DESTDIR BUILD_DIR

ifeq ($(FETCH),1)
TAGS := ffi,nofvm,prebuilt
GET_PARAMS := fetch
else
TAGS := ffi,nofvm
GET_PARAMS := generate
endif

# Through the environment, these also reach the builds that tests start.
export GOWORK := $(CURDIR)/$(BUILD_DIR)/go.work
export GOFLAGS := $(GOFLAGS) -buildvcs=false -tags=$(TAGS)
export CGO_ENABLED := 1
# go-nvml wraps NVML's deprecated calls too, and the compiler has pages to say about that.
export CGO_CFLAGS := $(filter-out -Wno-deprecated-declarations,$(or $(CGO_CFLAGS),-O2 -g)) -Wno-deprecated-declarations
# Its cache names source files by path, so one that clones share can point into a deleted clone.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.build/lint-cache
# What an editor, or `go vet` in a fresh clone, sees.
WITHOUT_FFI := env GOWORK=off GOFLAGS="$(filter-out -tags=$(TAGS),$(GOFLAGS))"

BUILD := github.com/sealyard/sealyard/build
COMMIT := $(shell git describe --always --dirty --exclude='*' 2>/dev/null || echo unknown)
STAMP = -X $(BUILD).commit=$(COMMIT) -X $(BUILD).features=$$(cat $(BUILD_DIR)/features)
SCRIPTS = .ci/run packaging/debian/postinst $(shell find . -name '*.sh' -not -path './.*')

all: library ## Build bin/miner and bin/worker
	go build -ldflags "$(STAMP)" -o bin/ ./cmd/miner ./cmd/worker

library: ## Build only the proofs library, into the user's cache directory
	@tools/proofs/build.sh link

# Under sudo, a build would lack the user's toolchains and caches.
install: $(if $(SUDO_USER),,all) ## Install the programs, units, completions and manual under PREFIX
	@packaging/install.sh

# A package runs on other boxes than the one that built it, with other CPUs and other settings.
dist: ## Write a tarball and a .deb to dist/
	$(MAKE) all PORTABLE=$(or $(PORTABLE),1) MULTICORE=1
	@packaging/dist.sh

check-install: ## As root: install from a clone and from the .deb, and run the demo as nobody
	packaging/check.sh

test: library ## Run every test that needs no Groth parameters, with the race detector
	go test -race -count=1 -timeout=40m ./...

test-proofs: all ## Get the 2KiB parameters, then run the tests that need them
	bin/worker params $(GET_PARAMS) --circuits all
	SEALYARD_TEST_PROOFS=1 go test -race -count=1 -timeout=40m -p=1 -run=RealProof -skip='$(SKIP)' ./internal/host/child ./test

test-gpu: all ## Build for OpenCL, and run the library's real GPU kernels on PoCL
	bin/worker params $(GET_PARAMS) --circuits seal,winning
	$(MAKE) test-kernels GPU=$(if $(filter 1,$(FETCH)),,opencl) CUDA_ARCHS= BUILD_DIR=.build/opencl

test-kernels: library
	SEALYARD_TEST_KERNELS=1 SEALYARD_TEST_PROOFS=1 go test -count=1 -timeout=40m -run=RealKernels ./test

# Without multicore SDR, the program needs nothing of its box but the C library and the driver.
gpu-check: ## Write dist/gpu-check, a folder that proves a box's GPU; for CUDA unless GPU says otherwise
	$(MAKE) gpu-check-program GPU=$(or $(GPU),cuda) PORTABLE=1 MULTICORE=0 BUILD_DIR=.build/gpu-check

gpu-check-program: library
	rm -rf dist/gpu-check
	go build -ldflags "-s $(STAMP)" -o dist/gpu-check/program ./tools/gpucheck
	gzip dist/gpu-check/program
	install tools/gpucheck/launch.sh dist/gpu-check/gpu-check
	cp tools/gpucheck/README.txt dist/gpu-check
	@du -sh dist/gpu-check

demo: all ## Seal a file on a miner and two workers, verify it and read it back
ifeq ($(FETCH),1)
	bin/worker params fetch
endif
	bin/miner demo $(if $(GPU),--require-gpu)

simulate: ## Run the sector machine and the placement core under SEEDS=4000 seeded storms of faults
	$(WITHOUT_FFI) go test -count=1 -timeout=2h -run=Seed ./internal/decide/simtest -seeds=$(or $(SEEDS),4000)

mutants: ## Remove each rule on deleting from the sector machine in turn, and show which of SEEDS=1500 storms first notices
	cd internal/decide/simtest && $(WITHOUT_FFI) go test -count=1 -timeout=2h -run=Mutants -mutant-seeds=$(or $(SEEDS),1500)

chaos: all ## As root: seal 200 sectors under kills, cut links and full disks; SEED=N picks other faults
	bin/worker params $(GET_PARAMS)
	SEALYARD_TEST_CHAOS=1 go test -count=1 -timeout=3h -v -run=TestChaosInFull ./test \
		-chaos.seed=$(or $(SEED),1) -chaos.sectors=$(or $(SECTORS),200) -chaos.sealed=$(or $(SEALED),10)

bench: all ## Measure our scheduler, data path and proofs library beside Lotus's; SECTIONS=makespan,dispatch picks some
	$(MAKE) -C peer bench

interop: all ## Run our programs against Lotus's, with real 2KiB proofs
	bin/worker params $(GET_PARAMS) --circuits all
	$(MAKE) -C peer interop

interop-quick: all ## The part of interop that needs no Groth parameters
	$(MAKE) -C peer interop-quick

devnet: all ## As root: seal onto a Lotus devnet; the first run builds the FVM
	bin/worker params $(GET_PARAMS) --circuits all
	$(MAKE) -C peer devnet

lint-peer: library ## Check the Go in peer/
	$(MAKE) -C peer lint

lint: library ## Check the Go, the shell scripts, the Rust and the alert rules
	@command -v golangci-lint >/dev/null || { echo "golangci-lint is missing: see https://golangci-lint.run" >&2; exit 1; }
	@command -v shellcheck >/dev/null || { echo "shellcheck is missing: apt-get install shellcheck" >&2; exit 1; }
	@unformatted=$$(gofmt -l .) && [ -z "$$unformatted" ] || { echo "run gofmt -w on:" $$unformatted >&2; exit 1; }
	shellcheck --external-sources $(SCRIPTS)
	go vet ./...
	$(WITHOUT_FFI) go vet ./...
	golangci-lint run --build-tags $(TAGS)
	$(WITHOUT_FFI) golangci-lint run
	tools/proofs/build.sh check
	@command -v promtool >/dev/null || { echo "promtool is missing: apt-get install prometheus" >&2; exit 1; }
	promtool check rules examples/prometheus/alerts.yml
	promtool test rules examples/prometheus/alerts_test.yml

reference: ## Write docs/reference from the code
	$(WITHOUT_FFI) go test -count=1 -p=1 -run=TestReference ./cmd/miner ./cmd/worker ./internal/testkit/reference -rewrite

clean: ## Remove bin/, dist/ and .build/; the cached library and parameters stay
	rm -rf bin dist .build

help: ## Show this list
	@echo "Targets:"
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-17s%s\n", $$1, $$2 }' Makefile
	@echo
	@echo "Options, to be repeated with every target:"
	@printf '  %-17s%s\n' \
		"GPU=cuda|opencl" "Build trees and proofs on a GPU; cuda-supraseal is CUDA with SupraSeal's SNARKs" \
		"CUDA_ARCHS=86,89" "Compile kernels for these cards only, instead of sm_75 to sm_120" \
		"MULTICORE=0|1" "Leave out multicore SDR, or insist on it; it is included if hwloc is installed" \
		"PORTABLE=1" "Run on CPUs other than this one" \
		"PREFIX=DIR" "Where install puts things; /usr/local unless it is given" \
		"FETCH=1" "Download upstream's library, and the official parameters where needed"
