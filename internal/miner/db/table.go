package db

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/huandu/go-sqlbuilder"
)

// dialect writes arguments as $1, $2 and so on, which SQLite takes too.
var dialect = sqlbuilder.PostgreSQL

// A column pairs a column's name with a pointer to its field, which serves both
// as an argument and as the target of a scan.
type column struct {
	name  string
	field any
}

// A table maps the values of T to rows. Its statements are all built from one list of columns.
type table[T any] struct {
	name string
	// columns begins with the key.
	columns func(*T) []column
	names   []string
	insert  string
}

func newTable[T any](name string, columns func(*T) []column) *table[T] {
	t := &table[T]{name: name, columns: columns}
	for _, c := range columns(new(T)) {
		t.names = append(t.names, c.name)
	}
	t.insert = dialect.NewInsertBuilder().InsertInto(name).Cols(t.names...).Values(make([]any, len(t.names))...).String()
	return t
}

// fields are the arguments of insert, upsert and update.
func (t *table[T]) fields(row *T) []any {
	fields := make([]any, len(t.names))
	for i, c := range t.columns(row) {
		fields[i] = c.field
	}
	return fields
}

// upsert is insert, but of a row that is there already it changes these columns, or all if none is given.
func (t *table[T]) upsert(changing ...string) string {
	if len(changing) == 0 {
		changing = t.names[1:]
	}
	set := dialect.NewUpdateBuilder()
	for _, name := range changing {
		set.SetMore(name + " = excluded." + name)
	}
	return fmt.Sprintf("%s ON CONFLICT (%s) DO UPDATE %s", t.insert, t.names[0], set)
}

// update changes a row that is there, and adds none.
func (t *table[T]) update() string {
	update := dialect.NewUpdateBuilder().Update(t.name)
	for _, name := range t.names[1:] {
		update.SetMore(update.Assign(name, nil))
	}
	// $1 is left for the key. To the builder, $$ is a dollar sign.
	text, _ := update.Where(t.names[0]+" = $$1").BuildWithFlavor(dialect, "the key")
	return text
}

// writer returns a function that runs one of the table's statements for a row.
func (t *table[T]) writer(ctx context.Context, tx *sql.Tx, statement string) func(*T) error {
	// Copying each row here costs less than listing its fields.
	var current T
	args := t.fields(&current)
	return func(row *T) error {
		current = *row
		_, err := tx.ExecContext(ctx, statement, args...)
		return err
	}
}

// write runs one of the table's statements for each of the rows.
func (t *table[T]) write(ctx context.Context, tx *sql.Tx, statement string, rows ...T) error {
	if len(rows) == 0 {
		return nil
	}
	write := t.writer(ctx, tx, statement)
	for i := range rows {
		if err := write(&rows[i]); err != nil {
			return err
		}
	}
	return nil
}

// save is write in a transaction of its own.
func (t *table[T]) save(ctx context.Context, s *Store, statement string, rows ...T) error {
	return s.transact(ctx, func(tx *sql.Tx) error { return t.write(ctx, tx, statement, rows...) })
}

// all selects every row. Narrow it down, and pass it to load or scan.
func (t *table[T]) all() *sqlbuilder.SelectBuilder {
	return dialect.NewSelectBuilder().Select(t.names...).From(t.name)
}

// load is scan on a store's readers, which sits out an outage.
func (t *table[T]) load(ctx context.Context, s *Store, query *sqlbuilder.SelectBuilder) (all []T, err error) {
	err = s.db.read(ctx, func() (err error) {
		all, err = t.scan(ctx, s.db.readers, query)
		return err
	})
	return all, err
}

func (t *table[T]) scan(ctx context.Context, db *sql.DB, query *sqlbuilder.SelectBuilder) ([]T, error) {
	statement, args := query.Build()
	rows, err := db.QueryContext(ctx, statement, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	var row, empty T
	targets := t.fields(&row)
	for rows.Next() {
		row = empty
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
