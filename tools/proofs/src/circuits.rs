//! The circuits for which parameters can be generated.

use anyhow::{bail, Result};
use filecoin_proofs::parameters::{
    public_params, window_post_public_params, winning_post_public_params,
};
use filecoin_proofs::{DefaultPieceHasher, SectorShapeBase as Tree};
use filecoin_proofs_api::{RegisteredPoStProof as PoSt, RegisteredSealProof as Seal};
use rand_chacha::{rand_core::SeedableRng, ChaCha20Rng};
use storage_proofs_core::compound_proof::CompoundProof;
use storage_proofs_porep::stacked::{StackedCompound, StackedDrg};
use storage_proofs_post::fallback::FallbackPoStCompound;
use storage_proofs_update::EmptySectorUpdateCompound;

use crate::setup::{Setup, Trapdoor};

/// Evaluates the named circuit under its insecure trapdoor.
pub fn setup(circuit: &str, sector_size: u64) -> Result<Setup> {
    let (seal, window, winning) = match sector_size {
        0x800 => (
            Seal::StackedDrg2KiBV1_1,
            PoSt::StackedDrgWindow2KiBV1_2,
            PoSt::StackedDrgWinning2KiBV1,
        ),
        0x80_0000 => (
            Seal::StackedDrg8MiBV1_1,
            PoSt::StackedDrgWindow8MiBV1_2,
            PoSt::StackedDrgWinning8MiBV1,
        ),
        _ => bail!("no insecure parameters for sectors of {sector_size} bytes"),
    };

    // A public seed makes every box generate the same set. It is also why the
    // set is insecure: anyone can recompute the trapdoor and forge proofs.
    let trapdoor = |stream| {
        let mut rng = ChaCha20Rng::seed_from_u64(sector_size);
        rng.set_stream(stream);
        Trapdoor::random(&mut rng)
    };

    match circuit {
        "seal" => {
            let public = public_params::<Tree>(&seal.as_v1_config())?;
            let blank = || {
                <StackedCompound<Tree, DefaultPieceHasher> as CompoundProof<
                    StackedDrg<'_, Tree, DefaultPieceHasher>,
                    _,
                >>::blank_circuit(&public)
            };
            Setup::new(blank, trapdoor(0))
        }
        "update" => {
            let public = storage_proofs_update::PublicParams::from_sector_size(sector_size);
            let blank = || EmptySectorUpdateCompound::<Tree>::blank_circuit(&public);
            Setup::new(blank, trapdoor(1))
        }
        "window" => {
            let public = window_post_public_params::<Tree>(&window.as_v1_config())?;
            let blank = || FallbackPoStCompound::<Tree>::blank_circuit(&public);
            Setup::new(blank, trapdoor(2))
        }
        "winning" => {
            let public = winning_post_public_params::<Tree>(&winning.as_v1_config())?;
            let blank = || FallbackPoStCompound::<Tree>::blank_circuit(&public);
            Setup::new(blank, trapdoor(3))
        }
        _ => bail!("there is no circuit called {circuit}"),
    }
}
