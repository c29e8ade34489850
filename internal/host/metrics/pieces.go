package metrics

import "github.com/sealyard/sealyard/api"

var (
	pieces       = gauge("pieces", "Pieces in each state.", "state")
	waitingBytes = gauge("pieces_waiting_bytes", "The padded size of the pieces that wait for a sector.")
	dealsAtRisk  = gauge("deals_at_risk", "Deals whose deadline is near, or whose sector has failed.")
)

func (s *scrape) addPieces(summary api.PieceSummary) {
	for _, state := range api.PieceStates() {
		s.add(pieces, float64(summary.States[state]), string(state))
	}
	s.add(waitingBytes, float64(summary.WaitingBytes))
	s.add(dealsAtRisk, float64(summary.DealsAtRisk))
}
