package profile

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"weak"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/dump"
)

// maxTraced bounds the launches in a Chrome trace. The earliest runs are dropped.
const maxTraced = 20_000

// Profile is the time that launches took. It is safe for concurrent use.
type Profile struct {
	mu     sync.Mutex
	byPlan map[weak.Pointer[exec.Plan]]*timedPlan
	plans  []*timedPlan // in the order first run
	recent []run
	traced int // launches in recent
}

type timedPlan struct {
	written *graph.Program
	// explain is put off until a report is wanted, since it plans again.
	explain func() *dump.Plan
	runs    int
	totals  []time.Duration // by launch
}

type run struct {
	plan  *timedPlan
	start time.Time
	times []time.Duration
}

// Add adds to p a run, which has just ended, of the plan that was made from written.
func Add(p *Profile, plan *exec.Plan, written *graph.Program, times []time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := weak.Make(plan)
	t := p.byPlan[key]
	if t == nil {
		t = &timedPlan{written: written, totals: make([]time.Duration, len(times))}
		t.explain = sync.OnceValue(func() *dump.Plan { return plan.Explain(written) })
		if p.byPlan == nil {
			p.byPlan = map[weak.Pointer[exec.Plan]]*timedPlan{}
		}
		p.byPlan[key], p.plans = t, append(p.plans, t)
	}
	t.runs++
	for i, took := range times {
		t.totals[i] += took
	}
	if len(times) > 0 {
		p.recent, p.traced = append(p.recent, run{t, time.Now().Add(-sum(times)), times}), p.traced+len(times)
	}
	for p.traced > maxTraced && len(p.recent) > 1 {
		p.recent, p.traced = p.recent[1:], p.traced-len(p.recent[0].times)
	}
}

func sum(times []time.Duration) (total time.Duration) {
	for _, took := range times {
		total += took
	}
	return total
}

// Total returns the time of all the launches.
func (p *Profile) Total() (total time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, t := range p.plans {
		total += sum(t.totals)
	}
	return total
}

// Save writes profile.txt, trace.json and profile.pb.gz in a folder, which it makes if need be.
// It adds slowest.html, the page of the plan that took the most time, with its timeline.
func (p *Profile) Save(folder string) error {
	err := os.MkdirAll(folder, 0o777)
	for name, write := range map[string]func(io.Writer) error{
		"profile.txt": p.writeTable, "trace.json": p.WriteTrace, "profile.pb.gz": p.WritePprof, "slowest.html": p.writeSlowest,
	} {
		if err == nil {
			err = replace(filepath.Join(folder, name), write)
		}
	}
	return err
}

func (p *Profile) writeTable(w io.Writer) error {
	_, err := io.WriteString(w, p.String())
	return err
}

// replace leaves the old file whole if the program ends meanwhile.
func replace(path string, write func(io.Writer) error) error {
	file, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func (p *Profile) writeSlowest(w io.Writer) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.plans) == 0 {
		return nil
	}
	t := slices.MaxFunc(p.plans, func(a, b *timedPlan) int { return cmp.Compare(sum(a.totals), sum(b.totals)) })
	planned := t.explain()
	for i, total := range t.totals {
		planned.Launches[i].Nanoseconds = float64(total) / float64(t.runs)
	}
	page, err := dump.New("the slowest plan", t.written, planned).HTML()
	if err == nil {
		_, err = io.WriteString(w, page)
	}
	return err
}

// share is the part of a launch's time that is put down to one place in the user's program.
type share struct {
	origin *graph.Origin
	part   float64
}

// sharesOf divides a fused launch among its lines by the elements that each works through, largest first.
func sharesOf(p *dump.Plan, l *dump.Launch) []share {
	g, total := &p.Graph, 0.0
	var shares []share
	add := func(node int, work float64) {
		origin := &g.Origins[g.Nodes[node].Origin]
		i := slices.IndexFunc(shares, func(s share) bool { return s.origin == origin })
		if i < 0 {
			i, shares = len(shares), append(shares, share{origin: origin})
		}
		shares[i].part, total = shares[i].part+work, total+work
	}
	for _, node := range l.Nodes {
		if work := workOf(g, &g.Nodes[node]); work > 0 {
			add(node, work)
		}
	}
	if total == 0 {
		add(l.Main, 1)
	}
	for i := range shares {
		shares[i].part /= total
	}
	slices.SortStableFunc(shares, func(a, b share) int { return cmp.Compare(b.part, a.part) })
	return shares
}

func workOf(g *dump.Graph, n *dump.Node) float64 {
	size := graph.Shape(n.Shape).Size()
	switch {
	case len(n.In) == 0 || n.Op == graph.Reshape.String() || n.Op == graph.Broadcast.String():
		return 0
	case n.Op == graph.Slice.String() || n.Op == graph.Gather.String():
		return float64(size)
	}
	operand := graph.Shape(g.Nodes[n.In[0]].Shape)
	if n.Op == graph.MatMul.String() {
		return float64(size) * float64(operand[len(operand)-1])
	}
	if n.Op == graph.Conv.String() {
		return float64(size) * float64(graph.Shape(g.Nodes[n.In[1]].Shape[2:]).Size())
	}
	return float64(max(size, operand.Size()))
}

// linesOf names the distinct lines among shares, or the first few.
func linesOf(shares []share, most int) string {
	var lines []string
	for _, s := range shares {
		if line := s.origin.String(); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if len(lines) > most {
		lines = append(lines[:most], "...")
	}
	return strings.Join(lines, ", ")
}
