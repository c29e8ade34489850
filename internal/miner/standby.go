package miner

import (
	"context"
	"errors"
	"io"
	stdlog "log"
	"net/http"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/host/lan"
	"github.com/sealyard/sealyard/internal/host/repo"
	"github.com/sealyard/sealyard/internal/miner/db"
	"github.com/sealyard/sealyard/internal/rpc"
)

var errStandby = errors.New("this miner is not in charge: it is a standby, or waits for its database")

// runOnPostgres stands by and serves in turn. Nothing is carried from one term
// to the next, since another miner may have changed everything in between.
func runOnPostgres(ctx context.Context, config Config, home *repo.Repo) error {
	if err := vet(ctx, config, home.Dir); err != nil {
		return unlessEnded(ctx, err)
	}
	config.DB.BeforeMigration = func(ctx context.Context) error {
		preview, err := config.DB.Preview(ctx)
		if err != nil {
			return err
		}
		return config.backUpIfOutdated(ctx, home.Dir, preview)
	}
	for {
		database, err := standBy(ctx, config, home)
		if err != nil {
			return unlessEnded(ctx, err)
		}
		log.Infow("in charge", "database", config.DB.String())
		err = takeCharge(ctx, config, home.Dir, database)
		if err == nil {
			err = serveTerm(ctx, config, home, database)
		}
		deposed := database.Held()
		if closeErr := errors.Join(home.Withdraw(), database.Close()); deposed == nil || closeErr != nil {
			return errors.Join(unlessEnded(ctx, err), closeErr)
		}
		log.Warnw("stepped down", "reason", deposed)
	}
}

// takeCharge checks the database again, since it may have been restored or dropped while this miner stood by.
func takeCharge(ctx context.Context, config Config, repoDir string, database *db.Store) error {
	if err := importSQLite(ctx, repoDir, database); err != nil {
		return err
	}
	source := config.postgresSource(repoDir)
	source.preview = database.Preview
	_, err := source.check(ctx)
	return err
}

// unlessEnded drops the error of a miner that was asked to stop.
func unlessEnded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// vet finds a standby's faults now, rather than when it is needed.
func vet(ctx context.Context, config Config, repoDir string) error {
	preview, err := config.DB.Preview(ctx)
	if err != nil {
		return err
	}
	if err := config.checkIdentity(preview); err != nil {
		return err
	}
	if err := checkImport(ctx, config, repoDir, preview); err != nil {
		return err
	}
	source := config.postgresSource(repoDir)
	if preview.Identity == nil && config.Import {
		source = config.sqliteSource(repoDir)
	}
	finding, err := source.check(ctx)
	if err != nil {
		return err
	}
	if _, err := surveyPlaces(config.Shared, repoDir, preview.Places); err != nil {
		return err
	}
	finding.Note()
	return notePostgres(repoDir, config.DB)
}

// standBy turns clients away at once, so that they try their next address, until this miner is in charge.
func standBy(ctx context.Context, config Config, home *repo.Repo) (*db.Store, error) {
	listener, err := lan.Borrow(home.Listener)
	if err != nil {
		return nil, err
	}
	server := newStandbyServer()
	stopped := make(chan error)
	go func() { stopped <- server.Serve(config.TLS.Secure(listener)) }()
	defer func() {
		_ = server.Close() // Serve reports on the listener
		if err := <-stopped; !errors.Is(err, http.ErrServerClosed) {
			log.Warnw("clients got no answer from this standby", "error", err)
		}
	}()
	return config.DB.Lead(ctx, func(reason string) {
		log.Infow("standing by", "address", lan.Public(home.Listener).String(), "reason", reason)
	})
}

func newStandbyServer() *http.Server {
	server := &http.Server{
		Handler: http.HandlerFunc(turnAway), ReadHeaderTimeout: headerTimeout, MaxHeaderBytes: rpc.MaxHeader,
		ErrorLog: stdlog.New(io.Discard, "", 0), // failed handshakes are the clients' to report
	}
	server.SetKeepAlivesEnabled(false)
	return server
}

func turnAway(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/health/livez" {
		api.WriteError(w, http.StatusServiceUnavailable, errStandby)
	}
}
