package plan

import (
	"fmt"
	"strings"
)

func (k Kind) String() string { return [...]string{"loop", "tiled", "library", "single", "flash"}[k] }

func (s Stored) String() string {
	return fmt.Sprintf("%%%d@%s%d", s.Node.Index, [...]string{"in", "out", "arena+"}[s.Area], s.At)
}

func (g *Group) String() string {
	var members []string
	for _, n := range g.Members {
		members = append(members, fmt.Sprintf("%v%%%d", n.Op, n.Index))
	}
	return fmt.Sprintf("%v %dx%d %v reads %v writes %v", g.Kind, g.Space.Rows, g.Space.Cols, members, g.Reads, g.Writes)
}

func (p *Plan) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%v\narena of %d bytes\n", p.Program, p.ArenaBytes)
	for i, l := range p.Launches {
		fmt.Fprintf(&text, "launch %d after %v\n", i, l.After)
		for _, g := range l.Groups {
			fmt.Fprintf(&text, "  %v\n", g)
		}
	}
	return text.String()
}
