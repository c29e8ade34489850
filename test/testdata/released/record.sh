#!/usr/bin/env bash
# Writes this directory again from the released commit. The tests need no git history, but this does.
#
#   api.txt       what the five public packages export
#   commands.txt  the commands, their flags, and the flags' variables
#   routes.txt    the daemons' routes
#   repos.tar.gz  a miner's and a worker's repo; test/released_record_test.go says what is in them
#
# The repos hold a signing secret and tokens, which open nothing else.
set -euo pipefail
cd "$(dirname "$0")/../../.."

readonly released=2afb46e0fc03e2a54933c081e3d8896f2fc97950
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git archive "$released" | tar --extract --directory "$scratch"

# The released programs are linked with today's proofs library, which saves building theirs.
make library
mkdir "$scratch/.build"
cp .build/go.work "$scratch/.build"
export GOFLAGS='-buildvcs=false -tags=ffi,nofvm' CGO_CFLAGS='-O2 -g -Wno-deprecated-declarations'
GOWORK=$scratch/.build/go.work go build -C "$scratch" -o bin/ ./cmd/miner ./cmd/worker

export GOWORK=$PWD/.build/go.work SEALYARD_TEST_BINARIES=$scratch/bin
go test -count=1 -run=TestTheReleasedGoAPI ./internal/testkit/reference -released.source="$scratch"
go test -count=1 -run=TestRecordTheReleasedRepos ./test -released.record
go test -count=1 -run=TestTheReleased ./test -released.record
