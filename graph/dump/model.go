package dump

import "github.com/weft/weft/graph"

// Version is that of the JSON format. It changes when a field goes or changes its meaning.
const Version = 1

// Dump is one computation at each stage. It holds no tensor's contents.
type Dump struct {
	Version    int    `json:"version"`
	Title      string `json:"title"`
	Written    Graph  `json:"written"`
	Simplified Graph  `json:"simplified"`
	Plan       *Plan  `json:"plan,omitempty"` // nil on a device that does not plan
	// Code has the text of the user's lines, by file and line, if the files could be read.
	Code map[string]map[int]string `json:"code,omitempty"`
}

// Graph is a program. Nodes are known by their positions.
type Graph struct {
	Nodes   []Node         `json:"nodes"`
	Outputs []int          `json:"outputs"`
	Origins []graph.Origin `json:"origins"` // the first is empty
}

// Node is one op.
type Node struct {
	Op     string `json:"op"`
	DType  string `json:"dtype"`
	Shape  []int  `json:"shape"`
	In     []int  `json:"in,omitempty"`
	Attr   []int  `json:"attr,omitempty"`
	Value  string `json:"value,omitempty"` // of a constant, or a custom kernel's name
	Origin int    `json:"origin"`
}

// Plan is the launches for one device.
type Plan struct {
	Device     string   `json:"device"`
	Graph      Graph    `json:"graph"` // after the planner's rewrites
	Launches   []Launch `json:"launches"`
	ArenaBytes int      `json:"arenaBytes"`
	Sources    []string `json:"sources"` // of the distinct kernels; the first is empty
}

// Launch is one kernel or library call.
type Launch struct {
	Name string `json:"name"`
	Kind string `json:"kind"` // see plan.Kind
	// Nodes are all that it computes. A cheap node may be in several launches.
	Nodes  []int   `json:"nodes"`
	Main   int     `json:"main"`  // the node that does the most work
	Loops  string  `json:"loops"` // the sizes of its independent parts, that of Main first
	Reads  []Array `json:"reads,omitempty"`
	Writes []Array `json:"writes,omitempty"`
	// Bytes counts each array once and whole, even if a slice or gather reads less.
	Bytes int `json:"bytes"`
	// Ops counts one for each element of each pointwise op and reduction, and two for a multiply-add.
	Ops      float64  `json:"ops"`
	After    []int    `json:"after,omitempty"`
	NotFused []Reason `json:"notFused,omitempty"`

	Source      int    `json:"source,omitempty"`
	Call        string `json:"call,omitempty"` // of a library
	Blocks      int    `json:"blocks,omitempty"`
	Threads     int    `json:"threads,omitempty"` // in each block
	SharedBytes int    `json:"sharedBytes,omitempty"`

	Nanoseconds float64 `json:"nanoseconds,omitempty"` // for each run, where there is a profile
}

// Array is a node's elements in memory.
type Array struct {
	Node  int    `json:"node"`
	Area  string `json:"area"` // input, output or arena
	At    int    `json:"at"`   // the number of an input or output, or a byte offset in the arena
	Bytes int    `json:"bytes"`
}

// Reason says why a launch reads a node from an earlier launch, instead of being fused with it.
type Reason struct {
	Launch int    `json:"launch"`
	Node   int    `json:"node"`
	Why    string `json:"why"`
}
