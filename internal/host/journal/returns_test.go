package journal

import (
	"context"
	"reflect"
	"testing"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/storiface"
)

func TestEveryTaskReturnsItsOutput(t *testing.T) {
	outputs := map[storiface.TaskOutput]Result{
		storiface.OutputPiece:  {Piece: abi.PieceInfo{Size: 128}},
		storiface.OutputCids:   {Cids: storiface.SectorCids{Sealed: cid.NewCidV1(1, []byte{0, 0}), Unsealed: cid.NewCidV1(2, []byte{0, 0})}},
		storiface.OutputBytes:  {Output: []byte("proof")},
		storiface.OutputProofs: {Vanilla: [][]byte{[]byte("partition")}},
	}
	var got Result
	handlers := Receive(func(_ context.Context, _ storiface.CallID, result Result) error {
		got = result
		return nil
	})
	failure := &storiface.CallError{Message: "it failed"}
	sent := Result{
		Piece: outputs[storiface.OutputPiece].Piece, Cids: outputs[storiface.OutputCids].Cids,
		Output: outputs[storiface.OutputBytes].Output, Vanilla: outputs[storiface.OutputProofs].Vanilla, Failure: failure,
	}
	for _, task := range storiface.TaskTypes() {
		if task.IsPoSt() { // its method answers when it is done
			continue
		}
		want := outputs[task.Traits().Output]
		want.Failure = failure
		err := Send(t.Context(), &handlers, MethodOf(task), storiface.CallID{}, sent)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v and %v, want %+v", task.Short(), got, err, want)
		}
	}
}
