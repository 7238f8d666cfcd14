package plan

import (
	"fmt"
	"math/big"
	"slices"

	"github.com/weft/weft/graph"
)

// Verify checks that, in any order that the launches' dependencies allow, every
// read sees the array it is meant to and every output is written. It takes
// quadratic time, and is for tests.
func (p *Plan) Verify() error {
	if err := p.Program.Verify(); err != nil {
		return err
	}
	ancestors := make([]big.Int, len(p.Launches))
	var earlier []access
	for i, l := range p.Launches {
		for _, j := range l.After {
			if j >= i {
				return fmt.Errorf("launch %d comes before launch %d, which it needs", i, j)
			}
			ancestors[i].SetBit(ancestors[i].Or(&ancestors[i], &ancestors[j]), j, 1)
		}
		for _, g := range l.Groups {
			for k, array := range slices.Concat(g.Reads, g.Writes) {
				a := p.access(array, i, g, k >= len(g.Reads))
				if err := a.check(earlier, &ancestors[i]); err != nil {
					return fmt.Errorf("launch %d, node %d: %w", i, array.Node.Index, err)
				}
				if array.Area == Arena && a.end > p.ArenaBytes {
					return fmt.Errorf("node %d lies outside the arena", array.Node.Index)
				}
				earlier = append(earlier, a)
			}
		}
	}
	for i, n := range p.Program.Outputs {
		if n.Size() > 0 && !slices.ContainsFunc(earlier, func(a access) bool { return a.writes && a.Place == Place{Output, i} }) {
			return fmt.Errorf("output %d is never written", i)
		}
	}
	return nil
}

type access struct {
	Stored
	memory     Place // the same for all that may overlap
	start, end int
	launch     int
	group      *Group
	writes     bool
}

func (p *Plan) access(array Stored, launch int, g *Group, writes bool) access {
	a := access{array, array.Place, 0, array.Node.Bytes(), launch, g, writes}
	if input, ok := p.Program.Overwrites[array.At]; ok && array.Area == Output {
		a.memory = Place{Input, input}
	} else if array.Area == Arena {
		a.memory, a.start, a.end = Place{Area: Arena}, array.At, array.At+a.end
	}
	return a
}

func (a access) check(earlier []access, ancestors *big.Int) error {
	var writer *graph.Node
	for _, b := range earlier {
		if a.memory != b.memory || a.start >= b.end || b.start >= a.end || !a.writes && !b.writes {
			continue
		}
		if inPlace := a.group == b.group && a.Area == Output && b.Area == Input; !inPlace && ancestors.Bit(b.launch) == 0 {
			return fmt.Errorf("it races with node %d in launch %d", b.Node.Index, b.launch)
		}
		if b.writes {
			writer = b.Node
		}
	}
	wanted := unreshaped(a.Node)
	if a.writes || a.end == a.start || writer == nil && wanted.Op == graph.Input || writer != nil && unreshaped(writer) == wanted {
		return nil
	}
	return fmt.Errorf("its memory does not hold it")
}
