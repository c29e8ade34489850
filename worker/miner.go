package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/google/uuid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/build"
	"github.com/sealyard/sealyard/internal/host/journal"
	"github.com/sealyard/sealyard/internal/host/lan"
	"github.com/sealyard/sealyard/internal/host/paths"
	"github.com/sealyard/sealyard/internal/timing"
	"github.com/sealyard/sealyard/storiface"
)

const (
	// retryDelay is the pause between tries at a miner that is away.
	retryDelay = 500 * time.Millisecond
	// askTimeout bounds a small call to the miner.
	askTimeout = 10 * time.Second
)

// errWrongMiner is a refusal that trying again cannot cure.
var errWrongMiner = errors.New("cannot work for this miner")

var errNoToken = fmt.Errorf("%w: MINER_API_INFO has no token; `miner auth api-info --perm worker` prints one", errWrongMiner)

// A minerLink is the worker's way to its miner, across the miner's restarts.
type minerLink struct {
	endpoint api.Endpoint
	// self is where the miner and other workers reach us, and direct where this box does.
	self, direct api.Endpoint
	// Results can be large, and travel apart so that nothing queues behind them.
	control, results *api.Miner
	close            func()

	// announce tells the miner's index about our paths and files.
	announce func(context.Context) error
	// changed has a value when the miner should hear our news before its next heartbeat.
	changed chan struct{}

	// turn is a lock that a context can give up on. It guards announcedTo.
	turn        chan struct{}
	announcedTo uuid.UUID

	// What the miner has said of itself.
	sectorSize atomic.Uint64
	stock      atomic.Bool
}

// findMiner waits until the miner's address is known and routed. It returns nil if ctx ends first.
func findMiner(ctx context.Context, config Config, listener net.Listener) (*minerLink, error) {
	var waiting waitLog
	for {
		endpoint, err := config.Miner()
		if err == nil && endpoint.Token == "" {
			return nil, errNoToken
		}
		if err == nil {
			self, routeErr := ownAddress(listener, endpoint)
			err = routeErr
			if err == nil {
				if endpoint.UsesTLS() && config.TLS == nil {
					log.Warn("the miner uses TLS and this worker does not, so calls and sectors reach it in plain text: give it --tls-cert and --tls-key")
				}
				link := newMinerLink(endpoint, config.TLS.EndpointAt(cmp.Or(config.Advertise, self.String()), ""))
				link.direct = config.TLS.EndpointAt(self.String(), "")
				return link, nil
			}
		}
		waiting.note(err)
		if !timing.Pause(ctx, retryDelay) {
			return nil, nil
		}
	}
}

// ownAddress goes by the first of the miner's addresses that has a route. The
// name of a machine that was lost may no longer resolve.
func ownAddress(listener net.Listener, miner api.Endpoint) (self fmt.Stringer, err error) {
	for _, candidate := range append([]api.Endpoint{miner}, miner.Standbys...) {
		self, err = lan.SeenFrom(listener, candidate.Host())
		if err == nil {
			break
		}
	}
	return self, err
}

func checkAdvertised(address string) error {
	host, portText, _ := net.SplitHostPort(address) // an error leaves both empty
	port, err := strconv.ParseUint(portText, 10, 16)
	if address != "" && (err != nil || port == 0 || host == "" || net.ParseIP(host).IsUnspecified()) {
		return fmt.Errorf("--advertise %q: write the HOST:PORT that others can dial, such as 192.0.2.7:3456", address)
	}
	return nil
}

func newMinerLink(endpoint, self api.Endpoint) *minerLink {
	control, closeControl := api.DialMiner(endpoint)
	results, closeResults := api.DialMiner(endpoint)
	return &minerLink{
		endpoint: endpoint, self: self, control: control, results: results,
		close:   func() { closeControl(); closeResults() },
		changed: make(chan struct{}, 1), turn: make(chan struct{}, 1),
	}
}

// nudge has the miner told that our state has changed, so that it need not wait for its next heartbeat.
func (m *minerLink) nudge() {
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// sync returns the miner's session, once that process knows our paths and files.
func (m *minerLink) sync(ctx context.Context) (uuid.UUID, error) {
	ask, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	session, err := m.control.Session(ask)
	if err != nil {
		return session, err
	}

	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return session, ctx.Err()
	}
	if session == m.announcedTo {
		return session, nil
	}
	if err := m.greet(ctx); err != nil {
		return session, err
	}
	if err := m.announce(ctx); err != nil {
		return session, fmt.Errorf("attaching our paths: %w", err)
	}
	m.announcedTo = session
	return session, nil
}

func (m *minerLink) greet(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	version, err := m.control.Version(ctx)
	if err != nil {
		return err
	}
	if !version.APIVersion.CompatibleWith(build.MinerAPIVersion) {
		return fmt.Errorf("%w: it speaks API %s, and we speak %s", errWrongMiner, version.APIVersion, build.MinerAPIVersion)
	}
	m.stock.Store(version.Agent != build.Agent)
	permissions, err := m.control.AuthVerify(ctx, m.endpoint.Token)
	if err != nil {
		return err
	}
	if !grantsAdmin(permissions) {
		return fmt.Errorf("%w: the token lacks the worker permission; `miner auth api-info --perm worker` prints one that has it", errWrongMiner)
	}
	actor, err := m.control.ActorAddress(ctx)
	if err != nil {
		return err
	}
	size, err := m.control.ActorSectorSize(ctx, actor)
	m.sectorSize.Store(uint64(size))
	return err
}

// size is the miner's sector size, or zero before we have met it.
func (m *minerLink) size() abi.SectorSize { return abi.SectorSize(m.sectorSize.Load()) }

// retryWhileAway runs a step that uses the miner's index, and runs it again if the
// miner was away or restarted meanwhile. Hours of work must not fail for that.
func (m *minerLink) retryWhileAway(ctx context.Context, step func() error) error {
	for {
		if before, err := m.sync(ctx); err == nil {
			err = step()
			if err == nil {
				return nil
			}
			after, syncErr := m.sync(ctx)
			if syncErr == nil && after == before && !errors.Is(err, api.ErrUnreachable) {
				return err
			}
		}
		if !timing.Pause(ctx, retryDelay) {
			return ctx.Err()
		}
	}
}

// checkWanted comes before a call touches any file. A call that was delayed, as on a
// frozen box, may find its sector finished by others on a mount that they share.
func (m *minerLink) checkWanted(ctx context.Context, call *journal.Call) error {
	if m.stock.Load() {
		return nil
	}
	switch wanted, err := m.control.CallWanted(ctx, call.ID()); {
	case wanted || errors.Is(err, api.ErrUnsupported):
		return nil
	case err != nil:
		return err
	}
	return paths.ErrGivenUp
}

// deliver sends a result only to a miner that knows the files which it refers to.
func (m *minerLink) deliver(ctx context.Context, method journal.Method, id storiface.CallID, result journal.Result) error {
	if _, err := m.sync(ctx); err != nil {
		return err
	}
	if result.Warning != "" && !m.stock.Load() {
		if err := m.control.CallWarning(ctx, id, result.Warning); err != nil && !errors.Is(err, api.ErrUnsupported) {
			return err
		}
	}
	if len(result.Checksums) > 0 && !m.stock.Load() {
		if err := m.control.CallChecksums(ctx, id, result.Checksums); err != nil && !errors.Is(err, api.ErrUnsupported) {
			return err
		}
	}
	return journal.Send(ctx, &m.results.Returns, method, id, result)
}

// A waitLog logs a problem with the miner once, not at every try.
type waitLog string

func (c *waitLog) note(err error) {
	var text waitLog
	if err != nil {
		text = waitLog(err.Error())
	}
	if text != "" && text != *c {
		log.Warnw("waiting for the miner", "reason", string(text))
	}
	*c = text
}
