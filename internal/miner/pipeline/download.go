package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	commcid "github.com/filecoin-project/go-fil-commcid"
	"github.com/filecoin-project/go-state-types/abi"
	"github.com/ipfs/go-cid"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/internal/decide/sector"
	"github.com/sealyard/sealyard/internal/host/source"
	"github.com/sealyard/sealyard/internal/units"
	"github.com/sealyard/sealyard/storiface"
)

// Download restores a sealed sector's files from URLs, or takes in a sector that was sealed elsewhere.
func (p *Pipeline) Download(ctx context.Context, number abi.SectorNumber, request api.DownloadRequest) error {
	if err := checkLocations(request.Files); err != nil {
		return err
	}
	if p.views.slot(number) == nil {
		return p.takeIn(ctx, number, request)
	}
	if request.CommR != "" || request.CommD != "" || request.Ticket != "" {
		return fmt.Errorf("sector number %d is already used: --comm-r, --comm-d and --ticket describe a new sector", number)
	}
	return p.command(ctx, p.id(number), &sector.Download{Files: request.Files, Replace: request.Replace}).Err
}

func checkLocations(files map[storiface.SectorFileType]storiface.SectorLocation) error {
	if len(files) == 0 {
		return errors.New("no file is named: give a URL with --sealed, --cache, --unsealed, --update or --update-cache")
	}
	for file, location := range files {
		if !slices.Contains(sector.AllFiles.Each(), file) {
			return fmt.Errorf("%d is not one of a sector's files", int(file))
		}
		if location.Local {
			return fmt.Errorf("the %s file needs an http or https URL", file)
		}
		if err := source.Check(location.URL, location.Headers); err != nil {
			return fmt.Errorf("the %s file: %w", file, err)
		}
	}
	return nil
}

func (p *Pipeline) takeIn(ctx context.Context, number abi.SectorNumber, request api.DownloadRequest) (err error) {
	record := sector.Record{Step: sector.StepDownload, Download: request.Files}
	if record.Downloads()&^storiface.FTUnsealed != storiface.FTSealed|storiface.FTCache || request.CommR == "" {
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
	_, err = p.admit(ctx, []sector.Record{record}, &number, "")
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
