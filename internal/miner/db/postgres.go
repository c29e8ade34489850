package db

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/internal/units"
)

const (
	connectTimeout = 5 * time.Second

	codeReadOnly       = "25006"
	codeUndefinedTable = "42P01"
	codeStartingUp     = "57P03"
)

// A Postgres is a PostgreSQL database, as one miner process knows it.
type Postgres struct {
	// BeforeMigration, if set, runs each time that this miner has come in charge, before the schema is brought up to date.
	BeforeMigration func(context.Context) error

	config *pgx.ConnConfig
	lease  time.Duration
	// self names this process in the leader table.
	self string
}

// Neither error quotes the URL, since no one can tell which part of a malformed one is the password.
var (
	errURL      = errors.New("not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	errEscaping = fmt.Errorf("%w: in a password, write @ as %%40, / as %%2F, ? as %%3F, # as %%23 and %% as %%25", errURL)
)

var errReadOnly = errors.New("it is a replica, or read-only: name the primary, or all the servers as HOST1,HOST2")

// NewPostgres reads a URL, and talks to nobody. lease is how long a miner stays
// in charge without an answer from the database.
func NewPostgres(address string, lease time.Duration) (*Postgres, error) {
	scheme, rest, _ := strings.Cut(units.Trim(address), "://")
	if !strings.EqualFold(scheme, "postgres") && !strings.EqualFold(scheme, "postgresql") {
		return nil, errURL
	}
	// A part of such a password would pass for the host or the database, and be shown.
	login := rest[:max(0, strings.LastIndex(rest, "@"))]
	if _, err := url.PathUnescape(login); err != nil || strings.ContainsAny(login, "@/?#") {
		return nil, errEscaping
	}
	config, err := pgx.ParseConfig("postgres://" + rest)
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, file
	} else if err != nil {
		return nil, fmt.Errorf("%w, or one of its settings has a wrong value", errURL)
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.ValidateConnect = requireWritable // whatever target_session_attrs says
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "sealyard")
	return &Postgres{config: config, lease: lease, self: uuid.NewString()}, nil
}

// String names the database, without the password.
func (p *Postgres) String() string {
	return net.JoinHostPort(p.config.Host, strconv.Itoa(int(p.config.Port))) + "/" + cmp.Or(p.config.Database, p.config.User)
}

func (p *Postgres) connector(settings map[string]string) connector {
	config := p.config.Copy()
	maps.Copy(config.RuntimeParams, settings)
	return stdlib.GetConnector(*config).Connect
}

// requireWritable has the driver pass over a replica, and try the URL's next host. A replica
// grants advisory locks of its own, which exclude nobody, and its reads may be stale.
func requireWritable(ctx context.Context, conn *pgconn.PgConn) error {
	err := pgconn.ValidateConnectTargetSessionAttrsReadWrite(ctx, conn)
	if errors.Is(err, pgconn.ErrReadOnlyConnection) {
		return errReadOnly
	}
	return err
}

// openReaders makes each session read-only once it is open, or it would fail requireWritable.
func (p *Postgres) openReaders() *sql.DB {
	return openReaders(stdlib.GetConnector(*p.config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SET default_transaction_read_only = on`)
		return err
	})).Connect)
}

// Preview reads without the lock. It waits for a server that is starting, but
// not for one that cannot be reached or that refuses us.
func (p *Postgres) Preview(ctx context.Context) (Preview, error) {
	db := p.openReaders()
	defer db.Close()
	for {
		preview, err := readPreview(ctx, db)
		if err == nil || codeOf(err) == codeUndefinedTable {
			return preview, nil
		}
		if codeOf(err) != codeStartingUp || !timing.Pause(ctx, retryPause) {
			return preview, p.explain(err)
		}
	}
}

// LeadAlone is Lead, but fails rather than stand by for a miner that is in charge.
func (p *Postgres) LeadAlone(ctx context.Context) (*Store, error) {
	waiting, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	s, err := p.Lead(waiting, func(reason string) {
		if reason == errLockTaken.Error() {
			giveUp(errLockTaken)
		}
	})
	if err != nil && errors.Is(context.Cause(waiting), errLockTaken) {
		return nil, p.explain(fmt.Errorf("%w: stop it and its standbys first", errLockTaken))
	}
	return s, err
}

// explain names the database once, on one line. The driver reports each address that it has tried.
func (p *Postgres) explain(err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		err = refusal
	} else if errors.Is(err, errReadOnly) {
		err = errReadOnly
	} else if silence, ok := errors.AsType[*net.OpError](err); ok {
		err = silence.Err
	}
	return fmt.Errorf("PostgreSQL at %s: %s", p, strings.Join(strings.Fields(err.Error()), " "))
}

func codeOf(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// isOutage reports whether a connection to PostgreSQL has failed, rather than a statement.
func isOutage(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.SeverityUnlocalized != "ERROR"
	}
	_, network := errors.AsType[net.Error](err)
	return network || pgconn.SafeToRetry(err) || errors.Is(err, driver.ErrBadConn) ||
		errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
