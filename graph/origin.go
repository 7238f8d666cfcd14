package graph

import (
	"fmt"
	"path"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
)

// Origin says where in the user's program a node came from. It never changes.
type Origin struct {
	Stack []Frame `json:"stack,omitempty"` // the user's calls, innermost first
	Call  string  `json:"call,omitempty"`  // the library function that the first of those called
	Name  string  `json:"name,omitempty"`
	// Gradient is whether the node is part of the gradient of what was made there.
	Gradient bool `json:"gradient,omitempty"`
}

// Frame is a line of Go.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}

func (f Frame) String() string { return fmt.Sprintf("%s:%d", path.Base(f.File), f.Line) }

// String gives, for example, "gradient of main.go:40". o may be nil.
func (o *Origin) String() string {
	switch {
	case o == nil || len(o.Stack) == 0:
		return "an unknown line"
	case o.Gradient:
		return "gradient of " + o.Stack[0].String()
	}
	return o.Stack[0].String()
}

// Origin returns where n came from, or nil if it was made while origins were not tracked.
func (n *Node) Origin() *Origin { return n.origin.Load() }

// SetName adds a name to n's origin.
func (n *Node) SetName(name string) {
	n.origin.Store(n.Origin().edited(func(o *Origin) { o.Name = name }))
}

func (o *Origin) edited(edit func(*Origin)) *Origin {
	var copied Origin
	if o != nil {
		copied = *o
	}
	edit(&copied)
	return &copied
}

var trackers atomic.Int32

// Track makes new nodes record their origins until stop is called. Calls may overlap.
func Track() (stop func()) {
	trackers.Add(1)
	return sync.OnceFunc(func() { trackers.Add(-1) })
}

// Tracking reports whether origins are being recorded.
func Tracking() bool { return trackers.Load() > 0 }

const modulePrefix = "github.com/weft/weft/"

// sourceRoot is the module's folder, as stack frames spell it.
var sourceRoot = sync.OnceValue(func() string {
	_, file, _, _ := runtime.Caller(0)
	return strings.TrimSuffix(file, "graph/origin.go")
})

// InLibrary reports whether a frame is in one of the packages that build graphs for the user.
// It goes by the file, since an inlined closure is named for the package that it was inlined into.
func InLibrary(frame runtime.Frame) bool {
	file, ok := strings.CutPrefix(frame.File, sourceRoot())
	pkg, _, _ := strings.Cut(file, "/")
	return ok && !strings.HasSuffix(file, "_test.go") && (pkg == "tensor" || pkg == "graph" || pkg == "nn" || pkg == "optim" || pkg == "tensorio" || pkg == "interop")
}

type stack [48]uintptr

var origins sync.Map // by stack

// located gives a new node the caller's origin, if origins are tracked.
func (n *Node) located() *Node {
	if Tracking() {
		n.origin.Store(callerOrigin())
	}
	return n
}

func callerOrigin() *Origin {
	var calls stack
	depth := runtime.Callers(2, calls[:])
	known, ok := origins.Load(calls)
	if !ok {
		known, _ = origins.LoadOrStore(calls, resolve(calls[:depth]))
	}
	return known.(*Origin)
}

// resolve returns nil inside a pass, whose nodes take the origins of those they replace.
func resolve(calls []uintptr) *Origin {
	o, frames := new(Origin), runtime.CallersFrames(calls)
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		name := strings.TrimPrefix(frame.Function, modulePrefix)
		switch pkg, _, _ := strings.Cut(frame.Function, "."); {
		case strings.HasPrefix(name, "graph.(*Program)."):
			return nil
		case pkg == "runtime" || pkg == "testing" || pkg == "sync" || pkg == "reflect":
		case !InLibrary(frame):
			o.Stack = append(o.Stack, Frame{frame.Function, frame.File, frame.Line})
		case len(o.Stack) == 0:
			o.Call = strings.NewReplacer("(*Tensor).", "", "(*", "", ")", "", "[...]", "").Replace(name)
		}
	}
	return o
}

// copied makes a node from s that has like's origin.
func (s Spec) copied(like *Node, in []*Node) *Node {
	n := s.node(in)
	if o := like.Origin(); o != nil {
		n.origin.Store(o)
	}
	return n
}

// attribute gives o to n, which may be nil, and to all that it is made of from ID start on.
func (o *Origin) attribute(n *Node, start uint64) {
	for pending := []*Node{n}; o != nil && len(pending) > 0; {
		n, pending = pending[len(pending)-1], pending[:len(pending)-1]
		if n != nil && n.ID >= start && n.origin.Swap(o) != o {
			pending = append(pending, n.In...)
		}
	}
}

// gradient returns the origin for the gradient of what came from o, or nil if o is.
func (o *Origin) gradient() *Origin {
	if o == nil || o.Gradient {
		return o
	}
	return o.edited(func(o *Origin) { o.Gradient = true })
}
