package db

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"reflect"
	"slices"
	"time"
)

var nullable = []reflect.Kind{reflect.Map, reflect.Pointer, reflect.Slice}

// jsonColumn stores what a pointer points to as JSON.
type jsonColumn struct{ target any }

func (c jsonColumn) Value() (driver.Value, error) {
	// Most of a sector's are unset, and it is stored at every step.
	if value := reflect.ValueOf(c.target).Elem(); slices.Contains(nullable, value.Kind()) && value.IsNil() {
		return "null", nil
	}
	encoded, err := json.Marshal(c.target)
	return string(encoded), err
}

func (c jsonColumn) Scan(value any) error {
	var text sql.NullString
	if err := text.Scan(value); err != nil {
		return err
	}
	return json.Unmarshal([]byte(text.String), c.target)
}

// timeColumn stores a time as Unix nanoseconds, and the zero time as 0.
type timeColumn struct{ target *time.Time }

func (c timeColumn) Value() (driver.Value, error) {
	if c.target.IsZero() {
		return int64(0), nil
	}
	return c.target.UnixNano(), nil
}

func (c timeColumn) Scan(value any) error {
	var nanoseconds sql.NullInt64
	err := nanoseconds.Scan(value)
	if nanoseconds.Int64 != 0 {
		*c.target = time.Unix(0, nanoseconds.Int64)
	}
	return err
}

// blobColumn stores a string that need not be UTF-8.
type blobColumn struct{ target *string }

func (c blobColumn) Value() (driver.Value, error) { return []byte(*c.target), nil }

func (c blobColumn) Scan(value any) error {
	var text sql.NullString
	err := text.Scan(value)
	*c.target = text.String
	return err
}

// anyColumn carries a value from one database to another, until the next Scan.
type anyColumn struct{ value any }

func (c *anyColumn) Value() (driver.Value, error) { return c.value, nil }

func (c *anyColumn) Scan(value any) error {
	c.value = value
	return nil
}
