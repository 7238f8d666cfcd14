package vector

import "github.com/weft/weft/graph"

// fold keeps a running result in each of Copies lanes, which keeps long sums accurate, and then halves them.
func fold[T number](op graph.Op) Func {
	return func(dst, a, _, _ *Operand, width, height int) {
		var room [Copies]T
		for y := range height {
			lanes := room[:copy(room[:], Line[T](a, y, 0, min(width, Copies)))]
			for x := Copies; x < width; x += Copies {
				accumulate(op, lanes, Line[T](a, y, x, min(Copies, width-x)))
			}
			for len(lanes) > 1 {
				half := (len(lanes) + 1) / 2
				accumulate(op, lanes, lanes[half:])
				lanes = lanes[:half]
			}
			Line[T](dst, 0, y, 1)[0] = lanes[0]
		}
	}
}

// accumulate combines terms into the start of totals.
func accumulate[T number](op graph.Op, totals, terms []T) {
	switch op {
	case graph.Add:
		add(totals, terms, totals)
	case graph.Mul:
		multiply(totals, terms, totals)
	case graph.Max:
		larger(totals, terms, totals)
	default:
		smaller(totals, terms, totals)
	}
}

// ScanFunc writes a tile's running results, along its lines or else down them. carry has
// eight bytes for each result, which it continues from unless the tile is the first.
type ScanFunc func(dst, a, carry *Operand, width, height int, down, first bool)

// Scan returns the ScanFunc for Add or Mul. Floats are carried in float64.
func Scan(op graph.Op, d graph.DType) ScanFunc { return portable[d].scan(op) }

func scan[T, Wide number](op graph.Op) ScanFunc {
	return func(dst, a, carry *Operand, width, height int, down, first bool) {
		totals, step := Line[Wide](carry, 0, 0, width), 1
		if !down {
			totals, step = Line[Wide](carry, 0, 0, height), 0
		}
		for y := range height {
			out := Line[T](dst, y, 0, width)
			for x, term := range Line[T](a, y, 0, width) {
				total := &totals[step*x+(1-step)*y]
				switch {
				case first && step*y+(1-step)*x == 0:
					*total = Wide(term)
				case op == graph.Add:
					*total += Wide(term)
				default:
					*total *= Wide(term)
				}
				out[x] = T(*total)
			}
		}
	}
}
