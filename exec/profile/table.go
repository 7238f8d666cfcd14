package profile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

type row struct {
	label      string
	count      int
	time       time.Duration
	bytes, ops float64
}

// String returns a table, slowest first. Launches of the same name, sizes and lines, as in a model's layers, share a row.
func (p *Profile) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var rows []*row
	byLabel, total, runs := map[string]*row{}, row{label: "total"}, 0
	for _, t := range p.plans {
		planned := t.explain()
		runs += t.runs
		for i, took := range t.totals {
			l := &planned.Launches[i]
			loops, _, packed := strings.Cut(l.Loops, ", ")
			if packed {
				loops += ", ..."
			}
			label := fmt.Sprintf("%s [%s] at %s", l.Name, loops, linesOf(sharesOf(planned, l), 2))
			if byLabel[label] == nil {
				byLabel[label] = &row{label: label}
				rows = append(rows, byLabel[label])
			}
			for _, r := range []*row{byLabel[label], &total} {
				r.count, r.time = r.count+t.runs, r.time+took
				r.bytes, r.ops = r.bytes+float64(t.runs)*float64(l.Bytes), r.ops+float64(t.runs)*l.Ops
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Compare(b.time, a.time) })
	total.label = fmt.Sprintf("total of %d runs", runs)

	var text strings.Builder
	fmt.Fprintf(&text, "%6s %10s %8s %10s %8s %9s  %s\n", "share", "ms", "launches", "µs each", "GB/s", "GFLOP/s", "launch")
	for _, r := range append(rows, &total) {
		ns := float64(max(r.time, 1))
		fmt.Fprintf(&text, "%5.1f%% %10.3f %8d %10.2f %8.1f %9.1f  %s\n", 100*float64(r.time)/float64(max(total.time, 1)),
			ns/1e6, r.count, ns/1e3/float64(max(r.count, 1)), r.bytes/ns, r.ops/ns, r.label)
	}
	return text.String()
}
