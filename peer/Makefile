# Run these through the Makefile in the repository's root, which builds our programs and sets GOFLAGS.
.PHONY: workspace lotus timers bench interop interop-quick devnet lint
.NOTPARALLEL:

export GOWORK := $(abspath ../.build/peer.work)

workspace:
	@cd .. && tools/proofs/build.sh peer

lotus: workspace
	go build -o ../.build/lotus/ ./cmd/lotus-worker ./cmd/proofs-timer github.com/filecoin-project/lotus/cmd/lotus-miner

# One program, linked with each build of the proofs library. Upstream's takes minutes to compile, once.
timers: override export GPU :=
timers: override export CUDA_ARCHS :=
timers: override export FETCH :=
timers:
	../bin/worker params generate
	cd .. && BUILD_DIR=.build/default PORTABLE=0 tools/proofs/build.sh peer
	cd .. && BUILD_DIR=.build/portable PORTABLE=1 tools/proofs/build.sh peer
	cd .. && tools/proofs/build.sh upstream
	GOWORK=$(abspath ../.build/default/peer.work) go build -o ../.build/timers/default ./cmd/proofs-timer
	GOWORK=$(abspath ../.build/portable/peer.work) go build -o ../.build/timers/portable ./cmd/proofs-timer
	GOWORK=$(abspath ../.build/upstream.work) go build -o ../.build/timers/upstream ./cmd/proofs-timer

# It runs with no network, so the root module's benchmarks must have all that they import.
# Named by no package, go test prints as it goes.
bench: lotus $(if $(findstring proofs,$(shell echo '$(or $(SECTIONS),proofs)' | tr A-Z a-z)),timers)
	cd .. && GOWORK=off go mod download
	cd bench && go test -count=1 -timeout=0 -sections='$(SECTIONS)' -budget=$(or $(BUDGET),1)

interop: lotus
	SEALYARD_TEST_PROOFS=1 go test -count=1 -timeout=40m -v ./interop

interop-quick: lotus
	go test -count=1 -timeout=20m ./interop

# A full node needs the library with the FVM, and Lotus without the nofvm tag that GOFLAGS has.
devnet:
	@cd .. && FVM=1 tools/proofs/build.sh peer
	GOWORK=$(abspath ../.build/peer-fvm.work) SEALYARD_TEST_PROOFS=1 go test -tags=ffi -count=1 -timeout=1h -v ./devnet

lint: workspace
	golangci-lint run --build-tags ffi,nofvm
