package dump

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Parse reads a dump's JSON, and checks that all that it refers to is there.
func Parse(data []byte) (*Dump, error) {
	var header struct{ Version int }
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, fmt.Errorf("not a dump: %w", err)
	}
	if header.Version != Version {
		return nil, fmt.Errorf("the dump has version %d, but only version %d can be read", header.Version, Version)
	}
	d := new(Dump)
	err := json.Unmarshal(data, d)
	if err = cmp.Or(err, d.Written.check(), d.Simplified.check(), d.Plan.check()); err != nil {
		return nil, fmt.Errorf("the dump is damaged: %w", err)
	}
	return d, nil
}

func below(limit int, numbers ...int) bool {
	return !slices.ContainsFunc(numbers, func(n int) bool { return n < 0 || n >= limit })
}

func (g *Graph) check() error {
	for i, n := range g.Nodes {
		if !below(i, n.In...) || !below(len(g.Origins), n.Origin) || n.Shape == nil {
			return fmt.Errorf("node %d lacks an operand, its origin or its shape", i)
		}
	}
	if len(g.Outputs) == 0 || !below(len(g.Nodes), g.Outputs...) {
		return errors.New("an output is missing")
	}
	return nil
}

func (p *Plan) check() error {
	if p == nil {
		return nil
	}
	for i, l := range p.Launches {
		nodes, earlier := append([]int{l.Main}, l.Nodes...), slices.Clone(l.After)
		for _, a := range slices.Concat(l.Reads, l.Writes) {
			nodes = append(nodes, a.Node)
		}
		for _, r := range l.NotFused {
			nodes, earlier = append(nodes, r.Node), append(earlier, r.Launch)
		}
		if len(l.Nodes) == 0 || !below(len(p.Graph.Nodes), nodes...) || !below(i, earlier...) || !below(len(p.Sources), l.Source) {
			return fmt.Errorf("launch %d lacks a node, an earlier launch or its source", i)
		}
	}
	return p.Graph.check()
}
