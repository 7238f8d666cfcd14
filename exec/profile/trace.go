package profile

import (
	"encoding/json"
	"io"
	"slices"
	"time"
)

// event is a complete event of Chrome's trace format. Times are in microseconds.
type event struct {
	Name     string  `json:"name"`
	Category string  `json:"cat"`
	Phase    string  `json:"ph"`
	Start    float64 `json:"ts"`
	Duration float64 `json:"dur"`
	Process  int     `json:"pid"`
	Thread   int     `json:"tid"`
	Details  details `json:"args"`
}

type details struct {
	Lines     string  `json:"lines"`
	Sizes     string  `json:"sizes"`
	Bandwidth float64 `json:"GB/s"`
	Rate      float64 `json:"GFLOP/s"`
}

// WriteTrace writes the latest 20,000 launches in Chrome's trace format, which Perfetto opens.
func (p *Profile) WriteTrace(w io.Writer) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	runs := slices.SortedStableFunc(slices.Values(p.recent), func(a, b run) int { return a.start.Compare(b.start) })
	events, lines := make([]event, 0, p.traced), map[*timedPlan][]string{}
	var tracks []time.Duration // when each is free; runs that overlap cannot share one
	for _, r := range runs {
		planned, at := r.plan.explain(), r.start.Sub(runs[0].start)
		track := slices.IndexFunc(tracks, func(free time.Duration) bool { return free <= at })
		if track < 0 {
			track, tracks = len(tracks), append(tracks, 0)
		}
		for i, took := range r.times {
			l, ns := &planned.Launches[i], float64(max(took, 1))
			if i == len(lines[r.plan]) {
				lines[r.plan] = append(lines[r.plan], linesOf(sharesOf(planned, l), 16))
			}
			events = append(events, event{l.Name, l.Kind, "X", float64(at) / 1e3, float64(took) / 1e3, 1, 1 + track,
				details{lines[r.plan][i], l.Loops, float64(l.Bytes) / ns, l.Ops / ns}})
			at += took
		}
		tracks[track] = at
	}
	return json.NewEncoder(w).Encode(map[string]any{"traceEvents": events, "displayTimeUnit": "ns"})
}
