//! The Groth16 setup, written in bellperson's file format.

use std::io::{self, Write};

use anyhow::{ensure, Result};
use bellperson::{groth16::VerifyingKey, Circuit};
use blstrs::{Bls12, G1Projective, G2Projective, Scalar};
use ff::Field;
use group::{Curve, Group, UncompressedEncoding};
use rand_chacha::rand_core::RngCore;

use crate::fixed_base::{Batched, Table};
use crate::qap::{geometric, Column, Qap};

/// How many points are computed between two writes.
const CHUNK: usize = 1 << 16;

/// The secrets of a setup. Whoever knows them can forge proofs.
#[derive(Clone, Copy)]
pub struct Trapdoor {
    alpha: Scalar,
    beta: Scalar,
    gamma: Scalar,
    delta: Scalar,
    tau: Scalar,
}

impl Trapdoor {
    pub fn random(rng: &mut impl RngCore) -> Self {
        let [alpha, beta, gamma, delta, tau] = std::array::from_fn(|_| Scalar::random(&mut *rng));
        Trapdoor {
            alpha,
            beta,
            gamma,
            delta,
            tau,
        }
    }

    /// (beta A + alpha B + C) / divisor, for each variable.
    fn combine(&self, columns: &[Column], divisor: Scalar) -> Vec<Scalar> {
        let inverse = invert(divisor);
        columns
            .iter()
            .map(|[a, b, c]| (self.beta * a + self.alpha * b + c) * inverse)
            .collect()
    }
}

fn invert(secret: Scalar) -> Scalar {
    secret.invert().expect("a random scalar is not zero")
}

pub struct Setup {
    qap: Qap,
    trapdoor: Trapdoor,
}

impl Setup {
    pub fn new<C: Circuit<Scalar>>(circuit: impl Fn() -> C, trapdoor: Trapdoor) -> Result<Self> {
        let qap = Qap::evaluate(circuit, trapdoor.tau)?;
        ensure!(
            !qap.aux.contains(&Column::default()),
            "the circuit has an unconstrained variable"
        );
        Ok(Setup { qap, trapdoor })
    }

    pub fn verifying_key(&self) -> VerifyingKey<Bls12> {
        let secrets = &self.trapdoor;
        let g1 = |scalar: Scalar| (G1Projective::generator() * scalar).to_affine();
        let g2 = |scalar: Scalar| (G2Projective::generator() * scalar).to_affine();
        let inputs = secrets.combine(&self.qap.inputs, secrets.gamma);
        VerifyingKey {
            alpha_g1: g1(secrets.alpha),
            beta_g1: g1(secrets.beta),
            beta_g2: g2(secrets.beta),
            gamma_g2: g2(secrets.gamma),
            delta_g1: g1(secrets.delta),
            delta_g2: g2(secrets.delta),
            ic: inputs.into_iter().map(g1).collect(),
        }
    }

    /// Writes the verifying key and the queries H, L, A, B in G1 and B in G2,
    /// calling `progress` with the points done and the points in all.
    pub fn write_parameters(
        &self,
        out: &mut impl Write,
        mut progress: impl FnMut(usize, usize),
    ) -> io::Result<()> {
        let Setup { qap, trapdoor } = self;
        let h: Vec<Scalar> = geometric(qap.vanishing * invert(trapdoor.delta), trapdoor.tau)
            .take(qap.domain_size - 1)
            .collect();
        let l = trapdoor.combine(&qap.aux, trapdoor.delta);
        // The prover skips the variables that a side never mentions.
        let [a, b] = [0, 1].map(|side| -> Vec<Scalar> {
            let values = qap.inputs.iter().chain(&qap.aux).map(|column| column[side]);
            values.filter(|value| !value.is_zero_vartime()).collect()
        });

        let total = h.len() + l.len() + a.len() + 2 * b.len();
        let mut done = 0;
        let mut advance = |points| {
            done += points;
            progress(done, total);
        };

        self.verifying_key().write(&mut *out)?;
        let g1 = Table::<G1Projective>::of_generator();
        for query in [&h, &l, &a, &b] {
            write_query(out, &g1, query, &mut advance)?;
        }
        let g2 = Table::<G2Projective>::of_generator();
        write_query(out, &g2, &b, &mut advance)
    }
}

fn write_query<G>(
    out: &mut impl Write,
    table: &Table<G>,
    scalars: &[Scalar],
    advance: &mut impl FnMut(usize),
) -> io::Result<()>
where
    G: Batched<Affine: UncompressedEncoding>,
{
    let count = u32::try_from(scalars.len()).map_err(io::Error::other)?;
    out.write_all(&count.to_be_bytes())?;
    for chunk in scalars.chunks(CHUNK) {
        for point in table.multiply(chunk) {
            out.write_all(point.to_uncompressed().as_ref())?;
        }
        advance(chunk.len());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use bellperson::gadgets::{boolean::AllocatedBit, multipack, sha256::sha256};
    use bellperson::{groth16, ConstraintSystem, SynthesisError};
    use rand_chacha::{rand_core::SeedableRng, ChaCha20Rng};

    /// Knowledge of a one-byte SHA-256 preimage.
    struct Preimage;

    impl Circuit<Scalar> for Preimage {
        fn synthesize<S: ConstraintSystem<Scalar>>(self, cs: &mut S) -> Result<(), SynthesisError> {
            let bits = (0..8)
                .map(|_| AllocatedBit::alloc(&mut *cs, None).map(Into::into))
                .collect::<Result<Vec<_>, _>>()?;
            let digest = sha256(&mut *cs, &bits)?;
            multipack::pack_into_inputs(cs, &digest)
        }
    }

    #[test]
    fn writes_the_same_bytes_as_bellperson() -> Result<()> {
        let secrets = Trapdoor::random(&mut ChaCha20Rng::seed_from_u64(1));
        let mut ours = Vec::new();
        Setup::new(|| Preimage, secrets)?.write_parameters(&mut ours, |_, _| {})?;

        let mut reference = Vec::new();
        groth16::generate_parameters::<Bls12, _>(
            Preimage,
            G1Projective::generator(),
            G2Projective::generator(),
            secrets.alpha,
            secrets.beta,
            secrets.gamma,
            secrets.delta,
            secrets.tau,
        )?
        .write(&mut reference)?;

        assert!(ours == reference, "the parameter files differ");
        Ok(())
    }
}
