//! libfilcrypto as Sealyard links it: all of filecoin-ffi's exports, plus a
//! generator of insecure Groth16 parameters for development, and CommR's hash.

// Linking the crate is what puts its C exports into the archive.
extern crate filcrypto;

mod circuits;
mod fixed_base;
mod qap;
mod setup;

use std::ffi::{c_char, CStr};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::panic::catch_unwind;

use anyhow::{anyhow, Context, Result};
use blstrs::Scalar;
use filecoin_hashers::{poseidon::PoseidonFunction, HashFunction};

/// Writes the verifying key of `circuit` (seal, update, window or winning) for
/// `sector_size` to `key_path` and, unless `params_path` is null, the proving
/// parameters to that. Progress and errors go to standard error. Returns
/// whether it succeeded.
///
/// # Safety
///
/// `circuit` and `key_path` are NUL-terminated strings, and `params_path` is one or null.
#[no_mangle]
pub unsafe extern "C" fn sealyard_generate_params(
    circuit: *const c_char,
    sector_size: u64,
    key_path: *const c_char,
    params_path: *const c_char,
) -> bool {
    let outcome = catch_unwind(|| {
        let params_path = match params_path.is_null() {
            true => None,
            false => Some(CStr::from_ptr(params_path).to_str()?),
        };
        let circuit = CStr::from_ptr(circuit).to_str()?;
        generate(
            circuit,
            sector_size,
            CStr::from_ptr(key_path).to_str()?,
            params_path,
        )
    });
    outcome
        .unwrap_or_else(|_| Err(anyhow!("the generator panicked")))
        .inspect_err(|err| eprintln!("{err:#}"))
        .is_ok()
}

/// Computes CommR from the content of a `p_aux` file: CommC, then the root of
/// tree-r-last. Returns false if either is not a field element.
#[no_mangle]
pub extern "C" fn sealyard_comm_r(roots: &[[u8; 32]; 2], comm_r: &mut [u8; 32]) -> bool {
    let parse = |root| Option::<Scalar>::from(Scalar::from_bytes_le(root));
    let (Some(comm_c), Some(comm_r_last)) = (parse(&roots[0]), parse(&roots[1])) else {
        return false;
    };
    let hash = PoseidonFunction::hash2(&comm_c.into(), &comm_r_last.into());
    *comm_r = Scalar::from(hash).to_bytes_le();
    true
}

fn generate(
    circuit: &str,
    sector_size: u64,
    key_path: &str,
    params_path: Option<&str>,
) -> Result<()> {
    eprintln!("  evaluating the circuit");
    let setup = circuits::setup(circuit, sector_size)?;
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
