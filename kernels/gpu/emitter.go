package gpu

import (
	"fmt"
	"slices"

	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

// emitter prints a nest's values at points.
type emitter struct {
	*kernels.Nest
	*writer
	thread      *index.Expr
	stagedBytes int
	sharedBytes int
	// kept are the loads whose rows are in shared memory, of which they take the first reserved bytes.
	kept     map[*kernels.Value]keptRow
	reserved int
	// shortRuns is whether a warp reads only short runs, whose neighbours other warps will soon want.
	shortRuns bool
	// readsOnce is whether no element of the largest arrays is wanted twice.
	readsOnce bool
	// scan prints a Scan value, whose operand is there.
	scan func(v *kernels.Value, points []*point)
}

// point is one row, element or matmul operand that a thread works on.
type point struct {
	at   *index.Substitution
	live string // the condition that it is no repeat of another thread's; see clamp
	// guard, if set, is the condition without which its loads give zero.
	guard string
	// row holds the values that do not differ between columns.
	row   *point
	names map[*kernels.Value]string
	vars  [plan.FirstSymbol]*index.Expr
}

func newEmitter(nest *kernels.Nest, target Target, stagedBytes int) *emitter {
	e := &emitter{Nest: nest, writer: newWriter(target), stagedBytes: stagedBytes, kept: map[*kernels.Value]keptRow{}}
	e.thread = e.variable(e.define("i32", target.Thread), Threads)
	return e
}

// point returns the point where one variable has that value. With a row, it is one of that row's columns.
func (e *emitter) point(row *point, name int, value *index.Expr, live string) *point {
	p := &point{live: live, row: row, names: map[*kernels.Value]string{}}
	if row != nil {
		p.vars = row.vars
	}
	p.vars[name] = value
	p.at = e.b.Substitution(func(v *index.Atom) *index.Expr {
		if symbol := e.Symbol(v.Name); symbol != nil {
			return e.variable(fmt.Sprintf("(%s)%s", indexType(v.Max+1), p.name(symbol)), v.Max+1)
		}
		return p.vars[v.Name]
	})
	return p
}

func (p *point) name(v *kernels.Value) string {
	if p.row != nil && !v.PerCol {
		return p.row.names[v]
	}
	return p.names[v]
}

// missing returns what is still to be printed for targets at points, which have all had the same printed.
func (e *emitter) missing(targets []*kernels.Value, points []*point) []*kernels.Value {
	return e.Needed(targets, func(v *kernels.Value) bool { return points[0].name(v) != "" })
}

// compute prints targets at points. Values that their rows hold must be there already.
func (e *emitter) compute(targets []*kernels.Value, points []*point) {
	values := e.missing(targets, points)
	e.load(slices.DeleteFunc(slices.Clone(values), func(v *kernels.Value) bool { return !isDirectLoad(v) }), points)
	for _, v := range values {
		switch {
		case isDirectLoad(v):
		case v.Kind == kernels.Load:
			e.load([]*kernels.Value{v}, points)
		case v.Kind == kernels.Scan:
			e.scan(v, points)
		default:
			for _, p := range points {
				p.names[v] = e.value(v, p)
			}
		}
	}
}

func isDirectLoad(v *kernels.Value) bool { return v.Kind == kernels.Load && len(v.In) == 0 }

// prefetch prints the direct loads that targets need and that accept chooses, and nothing that would wait for them.
func (e *emitter) prefetch(targets []*kernels.Value, points []*point, accept func(*kernels.Value) bool) {
	e.load(slices.DeleteFunc(e.missing(targets, points), func(v *kernels.Value) bool { return !isDirectLoad(v) || !accept(v) }), points)
}

// settled reports whether a load can be done before earlier launches have ended.
func (e *emitter) settled(v *kernels.Value) bool {
	buffer := e.Buffers[v.Slot]
	return buffer.Area == plan.Input && buffer.Size*buffer.DType.Size() > e.stagedBytes
}

func (e *emitter) value(v *kernels.Value, p *point) string {
	var expression string
	switch v.Kind {
	case kernels.Const:
		return e.literal(v.DType, v.Bits)
	case kernels.Scalar:
		expression = e.fromBits(v.DType, fmt.Sprint("s", v.Slot))
	case kernels.Position:
		expression = e.index(p.at.Apply(v.Offset))
	case kernels.Inside:
		if expression = e.condition(v.Bounds, p); expression == "" {
			return "true"
		}
	case kernels.Compute:
		operands := make([]string, len(v.In))
		for i, operand := range v.In {
			operands[i] = p.name(operand)
		}
		expression = e.expression(v.Op, v.In[len(v.In)-1].DType, v.DType, operands...)
	default:
		panic(fmt.Sprintf("weft: internal error: a value of kind %d is wanted before its loop", v.Kind))
	}
	return e.define(typeNames[v.DType], expression)
}

// condition prints whether bounds hold at p, or nothing if they always do.
func (e *emitter) condition(bounds []kernels.Bound, p *point) (all string) {
	here := make([]kernels.Bound, len(bounds))
	for i, bound := range bounds {
		here[i] = kernels.Bound{Expr: p.at.Apply(bound.Expr), Size: bound.Size}
	}
	here, possible := kernels.Undecided(here)
	if !possible {
		return "false"
	}
	for _, bound := range here {
		all = both(all, e.define("bool", fmt.Sprintf("(u%s)%s < %du", indexType(max(bound.Size, reach(bound.Expr)))[1:], e.index(bound.Expr), bound.Size)))
	}
	return all
}

// scratch declares a typed pointer into the block's shared memory.
func (e *emitter) scratch(typeName string, offset, bytes int) string {
	offset += e.reserved
	e.sharedBytes = max(e.sharedBytes, offset+bytes)
	return e.mutable(typeName+"*", fmt.Sprintf("(%s*)(shared + %d)", typeName, offset))
}

// await waits for earlier launches, having first started those loads for targets that do not depend on them, up to room elements.
func (e *emitter) await(targets []*kernels.Value, points []*point, room int) {
	e.prefetch(targets, points, func(v *kernels.Value) bool {
		if !e.settled(v) || points[0].row != nil && !v.PerCol {
			return false
		}
		room -= len(points)
		return room >= 0
	})
	e.line("%s", e.AwaitEarlier)
}
