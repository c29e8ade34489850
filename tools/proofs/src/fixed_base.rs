//! Multiplication of one curve point by many scalars.

use blstrs::{G1Affine, G1Projective, G2Affine, G2Projective, Scalar};
use group::prime::{PrimeCurve, PrimeCurveAffine};
use rayon::prelude::*;

/// A scalar is cut into 16-bit digits, so a product costs 16 additions where
/// double-and-add needs about 255 doublings as well.
const DIGIT_VALUES: usize = 1 << 16;
const DIGITS: usize = 16;

/// How many points share one field inversion.
const BATCH: usize = 1024;

/// A group whose points blst converts to affine form in batches. blstrs does
/// not expose that, and an inversion per point would double the running time.
pub trait Batched: PrimeCurve<Scalar = Scalar> {
    fn to_affine_batch(points: &[Self]) -> Vec<Self::Affine>;
}

macro_rules! batched {
    ($projective:ty, $affine:ty, $raw:ty, $raw_affine:ty, $convert:path) => {
        impl Batched for $projective {
            fn to_affine_batch(points: &[Self]) -> Vec<$affine> {
                let sources: Vec<*const $raw> = points.iter().map(|p| p.as_ref() as _).collect();
                let mut raw = vec![<$raw_affine>::default(); points.len()];
                // SAFETY: both arrays have points.len() valid elements.
                unsafe { $convert(raw.as_mut_ptr(), sources.as_ptr(), points.len()) };
                let wrap = |raw| {
                    let mut point = <$affine>::identity();
                    *point.as_mut() = raw;
                    point
                };
                raw.into_iter().map(wrap).collect()
            }
        }
    };
}

batched!(
    G1Projective,
    G1Affine,
    blst::blst_p1,
    blst::blst_p1_affine,
    blst::blst_p1s_to_affine
);
batched!(
    G2Projective,
    G2Affine,
    blst::blst_p2,
    blst::blst_p2_affine,
    blst::blst_p2s_to_affine
);

/// Multiples of a group's generator: `rows[i][d - 1]` is `d * 2^(16 i)` times it.
pub struct Table<G: Batched> {
    rows: Vec<Vec<G::Affine>>,
}

impl<G: Batched> Table<G> {
    pub fn of_generator() -> Self {
        let step = Scalar::from(DIGIT_VALUES as u64);
        let units: Vec<G> = std::iter::successors(Some(G::generator()), |unit| Some(*unit * step))
            .take(DIGITS)
            .collect();
        let row = |unit: G| {
            let multiples: Vec<G> = std::iter::successors(Some(unit), |sum| Some(*sum + unit))
                .take(DIGIT_VALUES - 1)
                .collect();
            G::to_affine_batch(&multiples)
        };
        Table {
            rows: units.into_par_iter().map(row).collect(),
        }
    }

    /// Multiplies the generator by each scalar. None may be zero, which would
    /// spoil the shared inversion.
    pub fn multiply(&self, scalars: &[Scalar]) -> Vec<G::Affine> {
        scalars
            .par_chunks(BATCH)
            .flat_map_iter(|batch| {
                let products: Vec<G> = batch.iter().map(|s| self.product(s)).collect();
                G::to_affine_batch(&products)
            })
            .collect()
    }

    fn product(&self, scalar: &Scalar) -> G {
        let mut sum = G::identity();
        for (row, bytes) in self.rows.iter().zip(scalar.to_bytes_le().chunks(2)) {
            let digit = usize::from(u16::from_le_bytes([bytes[0], bytes[1]]));
            if digit != 0 {
                sum += row[digit - 1];
            }
        }
        sum
    }
}
