package sim

import (
	"math"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize/convex/lp"
)

// A program is a linear program whose variables and limits are not negative.
type program struct {
	variables int
	rows      []sum
	limits    []float64
}

// A sum maps each of its variables to a factor.
type sum map[int]float64

func (p *program) newVariable() sum {
	p.variables++
	return sum{p.variables - 1: 1}
}

func (s sum) times(factor float64) sum {
	product := sum{}
	for variable, own := range s {
		product[variable] = own * factor
	}
	return product
}

func add(sums ...sum) sum {
	total := sum{}
	for _, s := range sums {
		for variable, factor := range s {
			total[variable] += factor
		}
	}
	return total
}

func (p *program) atMost(s sum, limit float64) {
	if len(s) > 0 && !math.IsInf(limit, 1) {
		p.rows, p.limits = append(p.rows, s), append(p.limits, limit)
	}
}

func (p *program) noMoreThan(s, other sum) { p.atMost(add(s, other.times(-1)), 0) }

// maximum is the greatest value that a sum can take. It is infinite if the solver fails, which proves nothing.
func (p *program) maximum(goal sum) float64 {
	// The solver takes equations, so each row gets a variable for its slack. Those alone are a first solution.
	columns := p.variables + len(p.rows)
	factors, costs := mat.NewDense(len(p.rows), columns, nil), make([]float64, columns)
	limits, slacks := make([]float64, len(p.rows)), make([]int, len(p.rows))
	for i, row := range p.rows {
		for variable, factor := range row {
			factors.Set(i, variable, factor)
		}
		slacks[i] = p.variables + i
		factors.Set(i, slacks[i], 1)
		// Equal limits can send the solver in circles. Raising them a little only raises the maximum.
		limits[i] = p.limits[i] + 1e-6*math.Sqrt(float64(i+1))
	}
	for variable, factor := range goal {
		costs[variable] = -factor
	}
	least, _, err := lp.Simplex(costs, factors, limits, 1e-9, slacks)
	if err != nil {
		return math.Inf(1)
	}
	return -least
}
