package pipeline

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"

	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	model "github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/scheduler"
	"github.com/sealyard/sealyard/storiface"
)

const (
	maxURLLength = 8 << 10
	maxHeaders   = 32
)

var (
	headerName       = regexp.MustCompile(`^[\w!#$%&'*+.^|~-]+$`)
	controlCharacter = regexp.MustCompile(`[\x00-\x08\x0a-\x1f\x7f]`)
)

// downloading brings finalized files from URLs. They are checked in scratch
// space, so that a wrong one never reaches long-term storage.
func downloading() flow {
	return flow{{
		id: model.StepDownload, state: api.StateDownload,
		task: scheduler.Task{Type: storiface.TTDownloadSector},
		files: func(record model.Record) (reads, writes storiface.SectorFileType) {
			return storiface.FTNone, downloads(record)
		},
		start: func(ctx context.Context, j *job, w *api.Worker) (storiface.CallID, error) {
			// A worker deletes its own copy of a file before it makes a new one.
			for _, file := range j.task.Writes.Each() {
				for _, c := range j.pipeline.copies(j.input.Number, file) {
					if c.CanStore && !c.CanSeal {
						return storiface.CallID{}, fmt.Errorf("path %s has the %s file again: `miner sectors cancel %d` keeps it", c.ID, file, j.input.Number)
					}
				}
			}
			return w.DownloadSectorData(ctx, j.task.Sector, false, j.input.Download)
		},
	}, {
		id: model.StepDownloadCheck, state: api.StateDownload, files: fileSet(downloads).read, local: compareDownloads,
	},
		moveStep(model.StepDownloadMove, api.StateDownload, downloads),
		recordStep(model.StepDownloadRecord, api.StateDownload, downloads),
	}
}

func downloads(record model.Record) (files storiface.SectorFileType) {
	for file := range record.Download {
		files |= file
	}
	return files
}

// Download restores a sealed sector's files from URLs, or takes in a sector that was sealed elsewhere.
func (p *Pipeline) Download(ctx context.Context, number abi.SectorNumber, request api.DownloadRequest) error {
	if err := checkLocations(request.Files); err != nil {
		return err
	}
	if p.roll.get(number) == nil {
		return p.takeIn(ctx, number, request)
	}
	if request.CommR != "" || request.CommD != "" || request.Ticket != "" {
		return fmt.Errorf("sector number %d is already used: --comm-r, --comm-d and --ticket describe a new sector", number)
	}
	files := downloads(model.Record{Download: request.Files})
	if err := p.identifyCopies(ctx, number); err != nil {
		return err
	}
	if request.Replace {
		if err := p.deleteDamaged(ctx, number, files); err != nil {
			return err
		}
	}
	return p.begin(number, model.StepDownload, func(next *model.Record) error {
		belong := unsealed | replica | next.Stored
		if extra := files &^ belong; extra != storiface.FTNone {
			return fmt.Errorf("sector %d has not been updated, so it has no %s file", number, extra)
		}
		for _, file := range files.Each() {
			if copies := p.copies(number, file); len(copies) > 0 {
				return fmt.Errorf("path %s has the %s file of sector %d; --replace deletes it first, if it fails `miner sectors check %[3]d`", copies[0].ID, file, number)
			}
			keepFallback(next, file)
			setHomes(next, file, nil)
		}
		next.Download = request.Files
		return nil
	})
}

func checkLocations(files map[storiface.SectorFileType]storiface.SectorLocation) error {
	if len(files) == 0 {
		return errors.New("no file is named: give a URL with --sealed, --cache, --unsealed, --update or --update-cache")
	}
	for file, location := range files {
		if !slices.Contains(allFiles.Each(), file) {
			return fmt.Errorf("%d is not one of a sector's files", int(file))
		}
		// The URL may hold a secret, so it is not repeated.
		parsed, err := url.Parse(location.URL)
		if err != nil || location.Local || len(location.URL) > maxURLLength || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
			return fmt.Errorf("the %s file needs an http or https URL of up to %d bytes", file, maxURLLength)
		}
		if len(location.Headers) > maxHeaders {
			return fmt.Errorf("%d headers are more than the %d that a download takes", len(location.Headers), maxHeaders)
		}
		for _, header := range location.Headers {
			if !headerName.MatchString(header.Key) || controlCharacter.MatchString(header.Value) || len(header.Key)+len(header.Value) > maxURLLength {
				return fmt.Errorf("%.64q is not a header of up to %d bytes on one line", header.Key, maxURLLength)
			}
		}
	}
	return nil
}

func (p *Pipeline) takeIn(ctx context.Context, number abi.SectorNumber, request api.DownloadRequest) (err error) {
	record := model.Record{Step: model.StepDownload, Download: request.Files}
	if downloads(record)&^unsealed != replica || request.CommR == "" {
		return fmt.Errorf("there is no sector %d: a new one needs --sealed, --cache and --comm-r, and may have --unsealed", number)
	}
	if record.ProofType, err = chooseProof(request.Proof, p.SectorSize); err != nil {
		return err
	}
	if record.CommR, err = parseCommitment("--comm-r", request.CommR, commcid.CIDToReplicaCommitmentV1); err != nil {
		return err
	}
	if request.CommD != "" {
		if record.CommD, err = parseCommitment("--comm-d", request.CommD, commcid.CIDToDataCommitmentV1); err != nil {
			return err
		}
	}
	if request.Ticket != "" {
		if record.Ticket, err = parseRandomness("ticket", clean(request.Ticket)); err != nil {
			return err
		}
	}
	_, err = p.admit(ctx, []model.Record{record}, &number, "")
	return err
}

func parseCommitment(flag, text string, check func(cid.Cid) ([]byte, error)) (string, error) {
	parsed, err := cid.Decode(units.Trim(text))
	if err == nil {
		_, err = check(parsed)
	}
	if err != nil {
		return "", fmt.Errorf("%s is not such a commitment: %w", flag, err)
	}
	return parsed.String(), nil
}
