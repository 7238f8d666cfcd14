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

// Scan returns the Func that writes running results along each line of a, with Add or Mul. They go on
// from the elements of b's first line, if there is a b, and end in those of c's. It rounds no width up.
func Scan(op graph.Op, d graph.DType) Func { return portable[d].scan(op) }

func scan[T number](op graph.Op) Func {
	return func(dst, a, b, c *Operand, width, height int) {
		for y := range height {
			out, terms := Line[T](dst, y, 0, width), Line[T](a, y, 0, width)
			if out[0] = terms[0]; b != nil {
				accumulate(op, out, Line[T](b, 0, y, 1))
			}
			total := out[0]
			for x := 1; x < len(terms); x++ {
				if op == graph.Add {
					total += terms[x]
				} else {
					total *= terms[x]
				}
				out[x] = total
			}
			Line[T](c, 0, y, 1)[0] = total
		}
	}
}
