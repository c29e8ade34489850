# Run these through the Makefile in the repository's root, which builds our programs and sets GOFLAGS.
.PHONY: workspace lotus bench interop interop-quick devnet lint
.NOTPARALLEL:

export GOWORK := $(abspath ../.build/peer.work)

workspace:
	@cd .. && tools/proofs/build.sh peer

lotus: workspace
	go build -o ../.build/lotus/ ./cmd/lotus-worker github.com/filecoin-project/lotus/cmd/lotus-miner

# It runs with no network, so the root module's benchmarks must have all that they import.
# Named by no package, go test prints as it goes.
bench: lotus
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
