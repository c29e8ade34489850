package miner

import (
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/filecoin-project/go-state-types/abi"
	"github.com/gorilla/mux"

	"github.com/sealyard/sealyard/api"
)

func (m *miner) sectorsAPI() api.Sectors {
	return api.Sectors{
		SectorSubmit: m.pipeline.Submit,
		SectorList:   m.pipeline.List,
		SectorInfo:   m.pipeline.Info,
		SectorWatch:  m.pipeline.Watch,
		SectorSeed:   m.pipeline.Seed,
		SectorVerify: m.pipeline.VerifySector,
		SectorRetry:  m.pipeline.Retry,
		SectorRemove: m.pipeline.Remove,

		SectorListBrief:       m.pipeline.ListBriefly,
		SectorRemoveWith:      m.pipeline.RemoveWith,
		SectorExpectedFinish:  m.pipeline.ExpectedFinish,
		SectorCheck:           m.pipeline.Check,
		SectorUnseal:          m.pipeline.Unseal,
		SectorReleaseUnsealed: m.pipeline.ReleaseUnsealed,
		SectorUpdate:          m.pipeline.Update,
		SectorReleaseKey:      m.pipeline.ReleaseKey,
		SectorRegenerateKey:   m.pipeline.RegenerateKey,
		SectorDownload:        m.pipeline.Download,
		SectorCancel:          m.pipeline.Cancel,
	}
}

func (m *miner) pieceHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		number, numberErr := strconv.ParseUint(mux.Vars(r)["number"], 10, 63)
		index, indexErr := strconv.Atoi(mux.Vars(r)["index"])
		err := errors.Join(numberErr, indexErr)
		if err == nil {
			err = m.pipeline.ReadPiece(r.Context(), abi.SectorNumber(number), index, func(data io.Reader, length int64) {
				// With the length announced, the client can tell a stream that was cut.
				w.Header().Set("Content-Type", "application/octet-stream")
				w.Header().Set("Content-Length", strconv.FormatInt(length, 10))
				if _, err := io.Copy(w, data); err != nil {
					log.Warnw("piece not sent whole", "sector", number, "error", err)
				}
			})
		}
		if err != nil {
			api.WriteError(w, http.StatusNotFound, err)
		}
	})
}
