package debug

import (
	"fmt"
	"log"
	"strings"
	"sync"
	"time"

	"github.com/weft/weft/graph"
)

// Log writes the lines of WEFT_DEBUG=compile. It compares each with the one before from the same place.
type Log struct {
	mu     sync.Mutex
	latest map[string]event
}

type event struct {
	count int
	facts []Fact
}

// Fact is something that a trace or plan depends on.
type Fact struct{ Name, Value string }

// Trace logs that a compiled function was traced for a call with these arguments.
func (l *Log) Trace(function, caller string, arguments []Fact) {
	count, change := l.compare("trace "+function, arguments)
	switch {
	case count == 1:
		change = "the first call"
	case change == "":
		change = "the tensors are as before, so a bool, integer or string differs, or which Vars are given or frozen"
	}
	log.Printf("weft: trace %d of the function at %s, run at %s: %s", count, function, caller, change)
}

// Plan logs that a program was planned and compiled.
func (l *Log) Plan(caller string, p *graph.Program, took time.Duration) {
	var facts []Fact
	for _, n := range p.Nodes {
		value := describe(n)
		if n.Op == graph.Const {
			value += fmt.Sprint(" ", n.Bits.Float(n.DType))
		} else if n.Op != graph.Input && len(n.Attr) > 0 {
			value += fmt.Sprint(" ", n.Attr)
		}
		facts = append(facts, Fact{"the node from " + n.Origin().String(), value})
	}
	// One call may also compute its arguments, and first values of its Vars.
	count, change := l.compare(fmt.Sprint("plan ", caller, " ", len(p.Outputs)), facts)
	if count > 1 && change == "" {
		change = "the ops are as before, so their operands or the device differ, or the plan had left the cache"
	}
	text := fmt.Sprintf("weft: compile %d at %s, %d nodes in %v: %s", count, caller, len(p.Nodes), took.Round(10*time.Microsecond), change)
	log.Print(strings.TrimSuffix(text, ": "))
}

// compare returns how many events a place has had, and the first difference from the one before.
func (l *Log) compare(place string, facts []Fact) (count int, change string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.latest == nil {
		l.latest = map[string]event{}
	}
	before := l.latest[place]
	count = before.count + 1
	l.latest[place] = event{count, facts}
	for i, now := range facts {
		switch {
		case count == 1:
		case i >= len(before.facts):
			return count, fmt.Sprintf("%s, %s, is new", now.Name, now.Value)
		case now.Value != before.facts[i].Value:
			return count, fmt.Sprintf("%s was %s, and is now %s", now.Name, before.facts[i].Value, now.Value)
		}
	}
	if len(facts) < len(before.facts) {
		change = before.facts[len(facts)].Name + " is gone"
	}
	return count, change
}
