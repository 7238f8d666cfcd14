package gpu

import (
	"slices"

	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

// lineBytes is a cache line: accesses further apart than this are all equally bad.
const lineBytes = 128

// stream is a load or store that a thread mapping should suit.
type stream struct {
	kernels.Buffer
	offset *index.Expr
}

// streams returns the loads among values, and the stores, that happen for each of a nest's innermost points.
func streams(nest *kernels.Nest, values []*kernels.Value, stores []kernels.Store) (all []stream) {
	for _, v := range values {
		if v.Kind == kernels.Load && (v.PerCol || v.PerRow && nest.Cols == 1) {
			all = append(all, stream{nest.Buffers[v.Slot], v.Offset})
		}
	}
	for _, s := range stores {
		if s.PerCol || nest.Cols == 1 {
			all = append(all, stream{nest.Buffers[s.Buffer], s.Offset})
		}
	}
	return all
}

// stride returns how far e moves when a variable grows by 1, between carries.
func stride(nest *kernels.Nest, e *index.Expr, name int) (total int) {
	for _, t := range e.Terms {
		switch a := t.Atom; {
		case a.Kind == index.Remainder:
			total += t.Scale * stride(nest, a.Of, name)
		case a.Kind == index.Variable && a.Name == name:
			total += t.Scale
		case a.Kind == index.Variable && name == plan.Col && nest.Symbol(a.Name) != nil && nest.Symbol(a.Name).PerCol:
			total += t.Scale
		}
	}
	return total
}

// spread measures how scattered the streams are when threads differ in one variable, once rewrite has been applied.
func spread(nest *kernels.Nest, all []stream, name int, rewrite *index.Substitution) (bytes int) {
	for _, s := range all {
		step := stride(nest, rewrite.Apply(s.offset), name)
		bytes += min(max(step, -step)*s.DType.Size(), lineBytes)
	}
	return bytes
}

// breaks is what spread overlooks where the columns lie in short runs, as a window's do: each run starts another line.
func breaks(nest *kernels.Nest, all []stream) (bytes int) {
	col := nest.Index.Var(plan.Col, nest.Cols)
	for _, s := range all {
		for _, t := range s.offset.Terms {
			if a := t.Atom; a.Kind == index.Quotient && a.Of == col {
				bytes += lineBytes / a.By
			}
		}
	}
	return bytes
}

// scaled returns a rewrite in which a variable counts in units of size.
func scaled(name, size int) *index.Substitution {
	b := index.NewBuilder()
	return b.Substitution(func(v *index.Atom) *index.Expr {
		if v.Name != name {
			return nil
		}
		return b.Mul(b.Var(name, max(2, (v.Max+1)/size)), size)
	})
}

// vectorWidth returns how many neighbours of length a thread should take for the streams to move in whole vectors.
func vectorWidth(all []stream, length int) int {
	largest, width := 0, 2
	for _, s := range all {
		largest = max(largest, s.Size)
	}
	for _, s := range all {
		if 4*s.Size >= largest {
			width = max(width, min(8, vectorBytes/s.DType.Size()))
		}
	}
	return index.GCD(width, length)
}

// tinyAxis returns the length of a short last axis of the rows, whose points share work, or 1.
func tinyAxis(nest *kernels.Nest, all []stream) int {
	const longest = 7
	for _, s := range all {
		for _, t := range s.offset.Terms {
			if a := t.Atom; a.Kind != index.Variable && a.By <= longest && nest.Rows%a.By == 0 && a.Of == nest.Index.Var(plan.Row, nest.Rows) {
				return a.By
			}
		}
	}
	return 1
}

// contiguousRows returns a length such that each aligned run of that many rows is contiguous in the largest stream.
func contiguousRows(nest *kernels.Nest, all []stream) int {
	length := nest.Rows
	if len(all) == 0 {
		return length
	}
	for _, t := range slices.MaxFunc(all, func(a, b stream) int { return a.Size - b.Size }).offset.Terms {
		if a := t.Atom; a.Kind != index.Variable && a.Of.Uses(plan.Row) {
			length = index.GCD(length, a.By)
		}
	}
	return length
}

// transposition looks for a large stream that is contiguous not along a map's
// last axes, of inner elements together, but along the outer elements before them.
func transposition(nest *kernels.Nest, all []stream) (outer, inner int, found bool) {
	const smallest = 1024
	row := nest.Index.Var(plan.Row, nest.Rows)
	for _, s := range all {
		if step := stride(nest, s.offset, plan.Row); max(step, -step) <= 2 || 4*s.Size < nest.Rows {
			continue
		}
		for _, t := range s.offset.Terms {
			a := t.Atom
			if outer = 0; a.Kind == index.Remainder && len(a.Of.Terms) == 1 {
				outer, a = a.By, a.Of.Terms[0].Atom
			}
			if max(t.Scale, -t.Scale) != 1 || a.Kind != index.Quotient || a.Of != row {
				continue
			}
			if inner = a.By; outer == 0 {
				outer = nest.Rows / inner
			}
			if outer*inner >= smallest && nest.Rows%(outer*inner) == 0 {
				return outer, inner, true
			}
		}
	}
	return 0, 0, false
}

// weight estimates the instructions that values take at each of a nest's innermost points.
func weight(nest *kernels.Nest) (total int) {
	for _, v := range nest.Values {
		if v.PerCol || v.PerRow && nest.Cols == 1 {
			if total++; v.Kind == kernels.Compute {
				total += v.Op.Cost() / 2
			}
		}
	}
	return max(total, 1)
}
