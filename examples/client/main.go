// Client pledges a sector on the miner that MINER_API_INFO names, and follows it to its CommR.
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

	numbers, err := miner.SectorSubmit(ctx, api.SealRequest{Count: 1, Seed: api.Later}, nil)
	if err != nil {
		return err
	}
	var sector api.Sector
	for sector.CommR == "" {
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
