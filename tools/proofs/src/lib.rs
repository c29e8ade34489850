//! libfilcrypto as Sealyard links it: all of filecoin-ffi's exports, plus a
//! generator of insecure Groth16 parameters for development.

// Linking the crate is what puts its C exports into the archive.
extern crate filcrypto;

mod fixed_base;
mod qap;
mod setup;

use std::ffi::{c_char, CStr};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::panic::catch_unwind;

use anyhow::{anyhow, bail, Context, Result};
use filecoin_proofs::{parameters::public_params, DefaultPieceHasher, SectorShapeBase};
use filecoin_proofs_api::RegisteredSealProof;
use rand_chacha::{rand_core::SeedableRng, ChaCha20Rng};
use storage_proofs_core::compound_proof::CompoundProof;
use storage_proofs_porep::stacked::{StackedCompound, StackedDrg};

use setup::{Setup, Trapdoor};

/// Writes the PoRep verifying key for `sector_size` to `key_path` and, unless
/// `params_path` is null, the proving parameters to that. Progress and errors
/// go to standard error. Returns whether it succeeded.
///
/// # Safety
///
/// `key_path` is a NUL-terminated string, and `params_path` is one or null.
#[no_mangle]
pub unsafe extern "C" fn sealyard_generate_porep_params(
    sector_size: u64,
    key_path: *const c_char,
    params_path: *const c_char,
) -> bool {
    let outcome = catch_unwind(|| {
        let params_path = match params_path.is_null() {
            true => None,
            false => Some(CStr::from_ptr(params_path).to_str()?),
        };
        generate_porep(sector_size, CStr::from_ptr(key_path).to_str()?, params_path)
    });
    outcome
        .unwrap_or_else(|_| Err(anyhow!("the generator panicked")))
        .inspect_err(|err| eprintln!("{err:#}"))
        .is_ok()
}

fn generate_porep(sector_size: u64, key_path: &str, params_path: Option<&str>) -> Result<()> {
    let proof = match sector_size {
        0x800 => RegisteredSealProof::StackedDrg2KiBV1_1,
        0x80_0000 => RegisteredSealProof::StackedDrg8MiBV1_1,
        _ => bail!("no insecure parameters for sectors of {sector_size} bytes"),
    };
    let public = public_params::<SectorShapeBase>(&proof.as_v1_config())?;
    let circuit = || {
        <StackedCompound<SectorShapeBase, DefaultPieceHasher> as CompoundProof<
            StackedDrg<'_, SectorShapeBase, DefaultPieceHasher>,
            _,
        >>::blank_circuit(&public)
    };

    // A public seed makes every box generate the same set. It is also why the
    // set is insecure: anyone can recompute the trapdoor and forge proofs.
    let trapdoor = Trapdoor::random(&mut ChaCha20Rng::seed_from_u64(sector_size));

    eprintln!("  evaluating the circuit");
    let setup = Setup::new(circuit, trapdoor)?;
    write_file(key_path, |out| setup.verifying_key().write(out))?;
    let Some(params_path) = params_path else {
        return Ok(());
    };

    let mut shown = 0;
    write_file(params_path, |out| {
        setup.write_parameters(out, |done, total| {
            let tenths = done * 10 / total;
            if tenths > shown {
                shown = tenths;
                eprintln!("  {:3}% of {total} curve points", tenths * 10);
            }
        })
    })
}

fn write_file(
    path: &str,
    fill: impl FnOnce(&mut BufWriter<File>) -> std::io::Result<()>,
) -> Result<()> {
    let write = || {
        let mut out = BufWriter::new(File::create(path)?);
        fill(&mut out)?;
        out.flush()?;
        out.get_ref().sync_all()
    };
    write().with_context(|| format!("write {path}"))
}
