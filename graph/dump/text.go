package dump

import (
	"fmt"
	"strconv"
	"strings"
)

// printable quotes s if it could otherwise be taken for more than one line.
func printable(s string) string {
	if quoted := strconv.Quote(s); len(quoted) > len(s)+2 {
		return quoted
	}
	return s
}

func references(prefix string, numbers []int) string {
	var text strings.Builder
	for _, n := range numbers {
		fmt.Fprintf(&text, " %s%d", prefix, n)
	}
	return text.String()
}

func (n *Node) result() string {
	return n.DType + strings.ReplaceAll(fmt.Sprint(n.Shape), " ", ",")
}

func (n *Node) settings() (text string) {
	if len(n.Attr) > 0 {
		text = fmt.Sprint(" ", n.Attr)
	}
	if n.Value != "" {
		text += " " + printable(n.Value)
	}
	return text
}

// where gives a node's line, call and name, or "" if they are unknown.
func (g *Graph) where(node int) string {
	o := &g.Origins[g.Nodes[node].Origin]
	var parts []string
	if len(o.Stack) > 0 {
		parts = append(parts, printable(o.String()))
	}
	if o.Call != "" {
		parts = append(parts, o.Call)
	}
	if o.Name != "" {
		parts = append(parts, strconv.Quote(o.Name))
	}
	return strings.Join(parts, " ")
}

func (g *Graph) line(node int) string {
	n := &g.Nodes[node]
	text := fmt.Sprintf("%%%d %s = %s%s%s", node, n.result(), n.Op, references("%", n.In), n.settings())
	if where := g.where(node); where != "" {
		text = fmt.Sprintf("%-48s  # %s", text, where)
	}
	return text
}

// Text gives a line to each node. It is the same from run to run.
func (g *Graph) Text() string {
	var text strings.Builder
	for i := range g.Nodes {
		fmt.Fprintln(&text, g.line(i))
	}
	fmt.Fprintf(&text, "return%s\n", references("%", g.Outputs))
	return text.String()
}

// Text gives a paragraph to each launch. It is the same from run to run.
func (p *Plan) Text() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d launches on %s, with an arena of %d bytes\n", len(p.Launches), p.Device, p.ArenaBytes)
	for i, l := range p.Launches {
		fmt.Fprintf(&text, "\nlaunch %d: %s, %s over %s\n", i, printable(l.Name), l.Kind, l.Loops)
		if l.Source > 0 {
			fmt.Fprintf(&text, "  runs %s in %d blocks of %d threads, with %d shared bytes\n", kernelFile(l.Source), l.Blocks, l.Threads, l.SharedBytes)
		} else if l.Call != "" {
			fmt.Fprintf(&text, "  calls %s\n", l.Call)
		}
		fmt.Fprintf(&text, "  moves %d bytes and does %.0f ops\n", l.Bytes, l.Ops)
		if len(l.After) > 0 {
			fmt.Fprintf(&text, "  after launch%s\n", references("", l.After))
		}
		for _, a := range l.Reads {
			fmt.Fprintf(&text, "  reads %%%d %s at %s %d\n", a.Node, p.Graph.Nodes[a.Node].result(), a.Area, a.At)
		}
		for _, r := range l.NotFused {
			fmt.Fprintf(&text, "  not fused with launch %d over %%%d: %s\n", r.Launch, r.Node, r.Why)
		}
		for _, n := range l.Nodes {
			fmt.Fprintf(&text, "    %s\n", p.Graph.line(n))
		}
		for _, a := range l.Writes {
			fmt.Fprintf(&text, "  writes %%%d at %s %d\n", a.Node, a.Area, a.At)
		}
	}
	return text.String()
}

func kernelFile(source int) string { return fmt.Sprintf("kernel%d.cu", source) }
