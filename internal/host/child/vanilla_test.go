package child

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestACrashCostsOnlyItsSector(t *testing.T) {
	req := Request{Replicas: []Replica{{Sealed: "a"}, {Sealed: "b"}, {Sealed: "poison"}, {Sealed: "c"}}}
	child := Child{Dir: t.TempDir(), Command: `read -r line; case $line in *poison*) kill -BUS $$;; esac
		printf '%s\n' "$line" | "$SEALYARD_EXECUTOR_DEFAULT" execute`}
	readings, err := child.ReadChallenges(t.Context(), req)
	must(t, err)
	if len(readings) != 4 {
		t.Fatalf("got %+v", readings)
	}
	// The others reach the library, which has its own complaint about them.
	for i, reading := range readings {
		if crashed := strings.Contains(reading.Error, "VANILLA: "); crashed != (i == 2) {
			t.Errorf("replica %d: %q", i, reading.Error)
		}
	}

	child.Command = "echo broken; exit 1"
	_, err = child.ReadChallenges(t.Context(), req)
	wantError(t, err, "broken")
}

func TestAHungReadFreesItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		req := Request{Replicas: []Replica{{Sealed: "hung"}, {}, {}, {}}, ParallelReads: 1, ReadTimeout: time.Minute}
		mended, began := make(chan struct{}), time.Now()
		defer close(mended)
		readings := answerAll(req, func(replica Replica) ([]byte, error) {
			if replica.Sealed == "hung" {
				<-mended
				return nil, nil
			}
			time.Sleep(time.Second)
			return []byte("proof"), nil
		})
		if readings[0].Error != "reading hung took longer than 1m0s" || string(readings[3].Proof) != "proof" {
			t.Errorf("got %+v", readings)
		}
		if took := time.Since(began); took != time.Minute+3*time.Second {
			t.Errorf("one read at a time took %s", took)
		}
	})
}
