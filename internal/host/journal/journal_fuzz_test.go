package journal

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

// A damaged record must not stop the worker, and one that is read must survive its delivery.
func FuzzJournal(f *testing.F) {
	id := storiface.CallID{ID: uuid.MustParse("0e2f5b89-07df-4a8d-bffc-66c35c589bac")}
	f.Add([]byte(`{"ID":{"ID":"` + id.ID.String() + `"},"Method":"SealPreCommit2","Task":"seal/v0/precommit/2","Result":{}}`))
	f.Add([]byte(`{"ID":{"ID":"` + id.ID.String() + `"},"Method":"Fetch"}`))
	var miner api.Returns
	for _, method := range reflect.ValueOf(&miner).Elem().Fields() {
		method.Set(reflect.MakeFunc(method.Type(), func([]reflect.Value) []reflect.Value {
			return []reflect.Value{reflect.Zero(reflect.TypeFor[error]())}
		}))
	}
	j := journal(f.TempDir())
	f.Fuzz(func(t *testing.T, content []byte) {
		if err := os.MkdirAll(j.dir(id), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(j.dir(id), recordFile), content, 0o600); err != nil {
			t.Fatal(err)
		}
		records, err := j.read()
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range records {
			if r.Result != nil {
				_ = Send(t.Context(), &miner, r.Method, r.ID, *r.Result) // it may fail, but not panic
			}
		}
	})
}
