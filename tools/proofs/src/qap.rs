//! A circuit's polynomials, evaluated at one secret point.
//!
//! The circuit is synthesized twice: once to learn the size of the domain, and
//! once to add each constraint's terms straight into the sums. No constraint
//! is kept, so memory grows only with the number of variables.

use bellperson::{Circuit, ConstraintSystem, Index, LinearCombination, SynthesisError, Variable};
use blstrs::Scalar;
use ff::{BatchInvert, Field, PrimeField};

/// The values of one variable's A, B and C polynomials.
pub type Column = [Scalar; 3];

pub struct Qap {
    pub inputs: Vec<Column>,
    pub aux: Vec<Column>,
    /// The number of constraints, rounded up to a power of two.
    pub domain_size: usize,
    /// The domain's vanishing polynomial at the point.
    pub vanishing: Scalar,
}

impl Qap {
    pub fn evaluate<C: Circuit<Scalar>>(
        circuit: impl Fn() -> C,
        tau: Scalar,
    ) -> Result<Self, SynthesisError> {
        let constraints = Evaluator::run(circuit(), None)?.constraints;
        let domain_size = constraints.next_power_of_two();
        let vanishing = tau.pow_vartime([domain_size as u64]) - Scalar::ONE;
        let basis = lagrange_basis(tau, vanishing, domain_size);
        let Evaluator { inputs, aux, .. } = Evaluator::run(circuit(), Some(basis))?;
        Ok(Qap {
            inputs,
            aux,
            domain_size,
            vanishing,
        })
    }
}

/// The successive values `first * ratio^i`.
pub fn geometric(first: Scalar, ratio: Scalar) -> impl Iterator<Item = Scalar> {
    std::iter::successors(Some(first), move |value| Some(value * ratio))
}

/// L_i(tau) = w^i Z(tau) / (n (tau - w^i)), for the n-th root of unity w.
fn lagrange_basis(tau: Scalar, vanishing: Scalar, n: usize) -> Vec<Scalar> {
    let root = Scalar::ROOT_OF_UNITY.pow_vartime([1u64 << (Scalar::S - n.ilog2())]);
    let size = Scalar::from(n as u64);
    let mut basis: Vec<Scalar> = geometric(Scalar::ONE, root)
        .take(n)
        .map(|power| size * (tau - power))
        .collect();
    basis.iter_mut().batch_invert();
    for (value, numerator) in basis.iter_mut().zip(geometric(vanishing, root)) {
        *value *= numerator;
    }
    basis
}

/// Counts constraints and, given the Lagrange basis, sums their terms.
struct Evaluator {
    basis: Option<Vec<Scalar>>,
    constraints: usize,
    inputs: Vec<Column>,
    aux: Vec<Column>,
}

impl Evaluator {
    fn run(
        circuit: impl Circuit<Scalar>,
        basis: Option<Vec<Scalar>>,
    ) -> Result<Self, SynthesisError> {
        let mut system = Evaluator {
            basis,
            constraints: 0,
            inputs: vec![Column::default()], // the constant one
            aux: Vec::new(),
        };
        circuit.synthesize(&mut system)?;
        // bellperson's prover appends `input * 0 = 0` for every input.
        for index in 0..system.inputs.len() {
            let input = Variable::new_unchecked(Index::Input(index));
            system.enforce(|| "", |a| a + input, |b| b, |c| c);
        }
        Ok(system)
    }
}

type Terms = LinearCombination<Scalar>;

impl ConstraintSystem<Scalar> for Evaluator {
    type Root = Self;

    fn alloc<F, A, AR>(&mut self, _name: A, _value: F) -> Result<Variable, SynthesisError> {
        self.aux.push(Column::default());
        Ok(Variable::new_unchecked(Index::Aux(self.aux.len() - 1)))
    }

    fn alloc_input<F, A, AR>(&mut self, _name: A, _value: F) -> Result<Variable, SynthesisError> {
        self.inputs.push(Column::default());
        Ok(Variable::new_unchecked(Index::Input(self.inputs.len() - 1)))
    }

    fn enforce<A, AR, LA, LB, LC>(&mut self, _name: A, a: LA, b: LB, c: LC)
    where
        LA: FnOnce(Terms) -> Terms,
        LB: FnOnce(Terms) -> Terms,
        LC: FnOnce(Terms) -> Terms,
    {
        if let Some(basis) = &self.basis {
            let weight = basis[self.constraints];
            let sides = [a(Terms::zero()), b(Terms::zero()), c(Terms::zero())];
            for (side, terms) in sides.iter().enumerate() {
                for (variable, coefficient) in terms.iter() {
                    let column = match variable.get_unchecked() {
                        Index::Input(index) => &mut self.inputs[index],
                        Index::Aux(index) => &mut self.aux[index],
                    };
                    column[side] += weight * coefficient;
                }
            }
        }
        self.constraints += 1;
    }

    fn push_namespace<NR, N>(&mut self, _name: N) {}

    fn pop_namespace(&mut self) {}

    fn get_root(&mut self) -> &mut Self {
        self
    }
}
