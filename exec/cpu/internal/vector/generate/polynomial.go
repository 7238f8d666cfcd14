package main

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

// horner evaluates a polynomial whose constant term comes first.
func (l lane) horner(x *expr, coefficients []float64) *expr {
	if len(coefficients) == 1 {
		return l.number(coefficients[0])
	}
	return fma(l.horner(x, coefficients[1:]), x, l.number(coefficients[0]))
}

// series returns a polynomial for the power series with those terms, good on [low, high].
// float64 takes the first few terms as they are; float32 makes do with a shorter fit.
func (l lane) series(term func(k int) float64, low, high float64, singleTerms, doubleTerms int) []float64 {
	terms := make([]float64, doubleTerms)
	for k := range terms {
		terms[k] = term(k)
	}
	if l.size == 8 {
		return terms
	}
	return fit(func(x float64) (sum float64) {
		for k, t := range terms {
			sum += t * math.Pow(x, float64(k))
		}
		return sum
	}, low, high, singleTerms)
}

// fit interpolates f at Chebyshev's nodes, which comes close to the least worst error.
func fit(f func(float64) float64, low, high float64, terms int) []float64 {
	powers, values := mat.NewDense(terms, terms, nil), mat.NewVecDense(terms, nil)
	for i := range terms {
		x := (low+high)/2 + (high-low)/2*math.Cos(math.Pi*(float64(i)+0.5)/float64(terms))
		values.SetVec(i, f(x))
		for k := range terms {
			powers.Set(i, k, math.Pow(x, float64(k)))
		}
	}
	var coefficients mat.VecDense
	if err := coefficients.SolveVec(powers, values); err != nil {
		panic(err)
	}
	return coefficients.RawVector().Data
}

func factorial(n int) float64 {
	if n == 0 {
		return 1
	}
	return float64(n) * factorial(n-1)
}

func alternate(k int) float64 { return float64(1 - k%2*2) }
