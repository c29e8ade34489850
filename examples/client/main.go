// Client pledges an empty sector, waits until PC2 has sealed it, and prints its number and CommR.
// It finds the miner through MINER_API_INFO, which must hold an admin token.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/sealyard/sealyard/api"
)

func main() {
	if err := pledge(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func pledge(ctx context.Context) error {
	endpoint, err := api.ParseEndpoint(os.Getenv("MINER_API_INFO"))
	if err != nil {
		return fmt.Errorf("MINER_API_INFO: %w", err)
	}
	miner, hangUp := api.DialMiner(endpoint)
	defer hangUp()

	// With the seed left for later, the sector stops after PC2, so no proof parameters are needed.
	numbers, err := miner.SectorSubmit(ctx, api.SealRequest{Count: 1, Seed: api.Later}, nil)
	if err != nil {
		return err
	}
	var sector api.Sector
	for sector.CommR == "" {
		// SectorWatch returns when the sector changes, or after about a second.
		if sector, err = miner.SectorWatch(ctx, numbers[0], sector.Revision); err != nil {
			return err
		}
		if sector.State == api.StateFailed {
			return fmt.Errorf("sector %d failed: %s", sector.Number, sector.Error)
		}
	}
	fmt.Println(sector.Number, sector.CommR)
	return nil
}
