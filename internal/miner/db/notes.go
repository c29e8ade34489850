package db

import (
	"context"
	"encoding/json"
)

type note struct {
	name  string
	value json.RawMessage
}

var noteTable = newTable("notes", func(n *note) []column {
	return []column{{"name", &n.name}, {"value", jsonColumn{&n.value}}}
})

// SetNote stores a small value under a name.
func (s *Store) SetNote(ctx context.Context, name string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return noteTable.save(ctx, s, noteTable.upsert(), note{name, encoded})
}

// Note reads such a value. It leaves into as it is if there is none.
func (s *Store) Note(ctx context.Context, name string, into any) error {
	query := noteTable.all()
	found, err := noteTable.load(ctx, s, query.Where(query.Equal("name", name)))
	if len(found) == 0 {
		return err
	}
	return json.Unmarshal(found[0].value, into)
}
