package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
)

// driverConn is what the connections of both drivers can do.
type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
}

// A connector opens a pool's connections.
type connector func(context.Context) (driver.Conn, error)

func (c connector) Connect(ctx context.Context) (driver.Conn, error) { return c(ctx) }

func (connector) Driver() driver.Driver { return nil }

// openReaders returns a pool whose statements end with their callers' contexts.
func openReaders(connect connector) *sql.DB {
	return sql.OpenDB(connector(func(ctx context.Context) (driver.Conn, error) {
		inner, err := connect(ctx)
		if err != nil {
			return nil, err
		}
		return portableConn{inner.(driverConn)}, nil
	}))
}

// A portableConn gives both databases the same arguments.
type portableConn struct{ driverConn }

// CheckNamedValue replaces NUL and bytes that are not UTF-8, which PostgreSQL
// refuses in text. A write that can never succeed would wedge its sector.
func (portableConn) CheckNamedValue(arg *driver.NamedValue) (err error) {
	arg.Value, err = driver.DefaultParameterConverter.ConvertValue(arg.Value)
	if text, ok := arg.Value.(string); ok {
		if clean := strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD"); clean != text {
			arg.Value = clean
		}
	}
	return err
}

// A runner runs one of the writer's statements, under a context of its own choice.
type runner func(statement func(context.Context) error) error

// openWriter returns a pool of one connection, which ignores its callers'
// contexts: to interrupt a statement is to fail its whole group, and on
// PostgreSQL to give up the lock as well.
func openWriter(connect connector, run runner) *sql.DB {
	db := sql.OpenDB(connector(func(ctx context.Context) (driver.Conn, error) {
		inner, err := connect(ctx)
		if err != nil {
			return nil, err
		}
		return &writerConn{portableConn{inner.(driverConn)}, run, map[string]driver.Stmt{}}, nil
	}))
	db.SetMaxOpenConns(1)
	return db
}

type writerConn struct {
	portableConn
	run runner
	// prepared has every statement so far. They are few, and SQLite takes longer to parse one than to run it.
	prepared map[string]driver.Stmt
}

func (c *writerConn) ExecContext(_ context.Context, text string, args []driver.NamedValue) (result driver.Result, err error) {
	err = c.run(func(ctx context.Context) error {
		statement := c.prepared[text]
		if statement == nil {
			if statement, err = c.driverConn.PrepareContext(ctx, text); err != nil {
				return err
			}
			c.prepared[text] = statement
		}
		result, err = statement.(driver.StmtExecContext).ExecContext(ctx, args)
		return err
	})
	return result, err
}

func (c *writerConn) QueryContext(_ context.Context, text string, args []driver.NamedValue) (rows driver.Rows, err error) {
	err = c.run(func(ctx context.Context) error {
		rows, err = c.driverConn.QueryContext(ctx, text, args)
		return err
	})
	return rows, err
}

func (c *writerConn) PrepareContext(_ context.Context, text string) (driver.Stmt, error) {
	return writerStmt{conn: c, text: text}, nil
}

func (c *writerConn) Close() (err error) {
	for _, statement := range c.prepared {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, c.driverConn.Close())
}

// A writerStmt sends a statement that its caller has prepared the way of all others.
type writerStmt struct {
	// Stmt is nil: database/sql prefers the methods that take a context.
	driver.Stmt
	conn *writerConn
	text string
}

func (s writerStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.ExecContext(ctx, s.text, args)
}

func (s writerStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.QueryContext(ctx, s.text, args)
}

func (writerStmt) NumInput() int { return -1 }

func (writerStmt) Close() error { return nil }
