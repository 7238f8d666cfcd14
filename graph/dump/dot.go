package dump

import (
	"fmt"
	"slices"
	"strings"
)

const dotStart = "digraph {\n  node [shape=box, fontname=monospace, fontsize=10];\n  edge [fontsize=9];\n"

var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

// dotLabel quotes lines for Graphviz, which limits the length of a string.
func dotLabel(lines ...string) string {
	var text strings.Builder
	for _, line := range lines {
		if line != "" {
			fmt.Fprintf(&text, `%s\l`, dotEscapes.Replace(fmt.Sprintf("%.160s", line)))
		}
	}
	return `"` + text.String() + `"`
}

// Dot draws each node, in Graphviz's format. Outputs have two borders.
func (g *Graph) Dot() string {
	var text strings.Builder
	for i, n := range g.Nodes {
		fmt.Fprintf(&text, "  n%d [label=%s];\n", i, dotLabel(fmt.Sprintf("%%%d %s%s", i, n.Op, n.settings()), n.result(), g.where(i)))
		for _, operand := range n.In {
			fmt.Fprintf(&text, "  n%d -> n%d;\n", operand, i)
		}
	}
	for _, output := range g.Outputs {
		fmt.Fprintf(&text, "  n%d [peripheries=2];\n", output)
	}
	return dotStart + text.String() + "}\n"
}

// Dot draws each launch, in Graphviz's format. A dashed edge orders two launches that pass no array.
func (p *Plan) Dot() string {
	const mostNodes = 12
	var text strings.Builder
	for i, l := range p.Launches {
		lines := []string{fmt.Sprintf("launch %d: %s", i, printable(l.Name)), l.Call, fmt.Sprintf("%d bytes, %.0f ops", l.Bytes, l.Ops)}
		if hidden := len(l.Nodes) - mostNodes; hidden > 0 {
			lines = append(lines, fmt.Sprintf("%d nodes, then", hidden))
		}
		for _, n := range l.Nodes[max(0, len(l.Nodes)-mostNodes):] {
			lines = append(lines, p.Graph.line(n))
		}
		fmt.Fprintf(&text, "  l%d [label=%s];\n", i, dotLabel(lines...))
		for _, r := range l.NotFused {
			fmt.Fprintf(&text, "  l%d -> l%d [label=%s];\n", r.Launch, i, dotLabel(fmt.Sprintf("%%%d: %s", r.Node, r.Why)))
		}
		for _, earlier := range l.After {
			if !slices.ContainsFunc(l.NotFused, func(r Reason) bool { return r.Launch == earlier }) {
				fmt.Fprintf(&text, "  l%d -> l%d [style=dashed];\n", earlier, i)
			}
		}
	}
	return dotStart + text.String() + "}\n"
}
