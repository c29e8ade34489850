package db

import (
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sealyard/sealyard/internal/decide/sector"
)

func TestEveryColumnOfTheSchemaHasAField(t *testing.T) {
	eachEngine(t, func(t *testing.T, open func() *Store) {
		s := open()
		expectWholeTable(t, s, attemptTable)
		expectWholeTable(t, s, foreignNumberTable)
		expectWholeTable(t, s, identityTable)
		expectWholeTable(t, s, machineTable)
		expectWholeTable(t, s, placeTable)
		expectWholeTable(t, s, revisionTable)
		expectWholeTable(t, s, sectorTable)
		expectWholeTable(t, s, speedsTable)
		expectWholeTable(t, s, standingTable)
		expectWholeTable(t, s, tokenTable)
	})
}

func expectWholeTable[T any](t *testing.T, s *Store, table *table[T]) {
	t.Helper()
	rows, err := s.db.readers.QueryContext(t.Context(), "SELECT * FROM "+table.name)
	must(t, err)
	defer rows.Close()
	inSchema, err := rows.Columns()
	must(t, err)
	if diff := cmp.Diff(slices.Sorted(slices.Values(inSchema)), slices.Sorted(slices.Values(table.names))); diff != "" {
		t.Errorf("%s: %s", table.name, diff)
	}
}

func TestEveryFieldOfASectorAndAnAttemptHasAColumn(t *testing.T) {
	for kind, columns := range map[reflect.Type][]string{
		reflect.TypeFor[sector.Record]():  append(slices.Clone(sectorTable.names), "Archived, which follows from the step"),
		reflect.TypeFor[sector.Attempt](): attemptTable.names,
	} {
		if kind.NumField() != len(columns) {
			t.Errorf("%v has %d fields, and its table has %d columns", kind, kind.NumField(), len(columns))
		}
	}
}

// One value receives every row, so nothing of a row may show in the next.
func TestRowsThatAreLoadedTogetherShareNothing(t *testing.T) {
	eachEngine(t, func(t *testing.T, open func() *Store) {
		s := open()
		want := []sector.Record{
			{Number: 1, Ticket: []byte{1}, Checksums: sector.Checksums{1: "a"}, Custody: sector.Custody{Finalized: true}},
			{Number: 2, Ticket: []byte{2}, Checksums: sector.Checksums{2: "b"}},
		}
		must(t, s.AddSectors(t.Context(), want))
		got, err := s.Sectors(t.Context())
		must(t, err)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}
