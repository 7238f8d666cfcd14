package exec

import (
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/dump"
)

// Explainer is a Backend that plans.
type Explainer interface {
	// Explain describes what Load made of p, by planning it again.
	Explain(p *graph.Program, loaded Executable) *dump.Plan
}

// GraphWriter is a Queue's Executable whose driver can describe the graph that it replays.
type GraphWriter interface {
	// WriteGraph writes the driver's DOT to a file: now, or else on the first launch. It does not overlap a Launch on stream 0.
	WriteGraph(path string) error
}

// Explain describes p, given the program that it was made from. It returns nil on a device that does not plan.
func (p *Plan) Explain(written *graph.Program) *dump.Plan {
	explainer, ok := p.device.backend.(Explainer)
	if !ok {
		return nil
	}
	defer graph.Track()()
	program := *written
	program.Overwrites = map[int]int{}
	for i, out := range p.outputs {
		if out.overwrites >= 0 {
			program.Overwrites[i] = out.overwrites
		}
	}
	return explainer.Explain(program.Guard(), p.executable)
}

// WriteGraph is that of GraphWriter, and does nothing on other devices.
func (p *Plan) WriteGraph(path string) error {
	writer, ok := p.executable.(GraphWriter)
	if !ok {
		return nil
	}
	first := &p.device.streams.all[0]
	first.mu.Lock()
	defer first.mu.Unlock()
	return writer.WriteGraph(path)
}
