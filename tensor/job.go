package tensor

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync"
	"time"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
)

// slot is the data of a node whose value is looked up when its job runs. Exactly
// one of variable, generator and argument says where.
type slot struct {
	variable  *Var
	generator *generator
	// argument is 1 more than a position among the call's tensors or, with a variable, among its Vars.
	argument int

	version uint64  // of the Var when an eager step first read it, or 0 for any
	read    *Tensor // the Var as the step found it
	current *Tensor // and as it has left it so far
	write   int     // its position among the step's writes, if it is one
}

// job is a plan with the source of each input.
type job struct {
	device  *Device
	plan    *exec.Plan
	inputs  []input
	scalars []graph.Bits
	checks  []*check
	vars    []varUse // in locking order, unless some are arguments
	writes  bool
	outputs int

	observer *observer
}

// input is a fixed value, a draw from a generator, an argument or else a Var.
type input struct {
	fixed     *value
	generator *generator
	argument  int
}

// arguments are the tensors and Vars of a call to a compiled function.
type arguments struct {
	values []*value
	vars   []*Var
}

// roots returns the outputs followed by the new value of each written Var. Each of
// those is tied to the old value, so that the Var is an input even if it is not read.
func roots(outputs []*graph.Node, writes []*slot) []*graph.Node {
	all := slices.Grow(slices.Clip(outputs), len(writes))
	for _, s := range writes {
		all = append(all, graph.Make(graph.Spec{Op: graph.Hook}, s.current.node, s.read.node))
	}
	return all
}

// newJob plans a recording of roots(outputs, writes).
func newJob(device *Device, r *graph.Recording, outputs int, writes []*slot) (*job, error) {
	j, program, err := unplannedJob(device, r, outputs, writes)
	if err != nil {
		return nil, err
	}
	return j, j.load(r.Key, program, r)
}

// unplannedJob completes r's key, and also returns the function that makes its program.
func unplannedJob(device *Device, r *graph.Recording, outputs int, writes []*slot) (*job, func() *graph.Program, error) {
	device, err := device.orDefault()
	if err = cmp.Or(errDebugModes, err); err != nil {
		return nil, nil, err
	}
	j := &job{device: device, inputs: make([]input, len(r.Inputs)), scalars: r.Scalars, writes: len(writes) > 0, outputs: outputs}
	if len(writes) > 0 {
		j.vars = make([]varUse, 0, len(r.Inputs))
	}
	overwritten := make([]int, len(writes)) // the input for each write
	for i, source := range r.Inputs {
		s, isSlot := source.Data.(*slot)
		switch {
		case !isSlot:
			j.inputs[i].fixed = source.Data.(*value)
		case s.variable == nil:
			j.inputs[i] = input{generator: s.generator, argument: s.argument}
		default:
			isWritten := j.writes && s.write < len(writes) && writes[s.write] == s
			j.vars = append(j.vars, varUse{s.variable, s.argument, i, s.version, isWritten})
			if isWritten {
				overwritten[s.write] = i
			}
		}
	}
	for _, i := range overwritten {
		r.Key = binary.AppendUvarint(r.Key, uint64(i))
	}
	slices.SortFunc(j.vars, lockingOrder)
	for _, n := range r.Checks {
		j.checks = append(j.checks, n.Aux.(*check))
	}
	return j, func() *graph.Program {
		p := r.Program()
		p.Overwrites = make(map[int]int, len(writes))
		for write, i := range overwritten {
			p.Overwrites[outputs+write] = i
		}
		return p
	}, nil
}

// load gives j the plan for the program that key identifies.
func (j *job) load(key []byte, program func() *graph.Program, r *graph.Recording) (err error) {
	var compiled time.Time
	j.plan, err = j.device.exec.Plan(key, func() *graph.Program {
		compiled = time.Now()
		return program()
	})
	if err == nil && observing() {
		j.observe(program(), compiled)
	}
	if !compiled.IsZero() {
		j.dumpIfAsked(r)
	}
	return err
}

var bufferLists = sync.Pool{New: func() any { return new([]*exec.Buffer) }}

// run starts the job, does not wait for it, and appends the outputs' values to values.
func (j *job) run(args *arguments, values []*value) ([]*value, error) {
	vars := j.varsFor(args)
	if err := initialize(vars, j.device); err != nil {
		return nil, err
	}
	list := bufferLists.Get().(*[]*exec.Buffer)
	buffers := slices.Grow((*list)[:0], len(j.inputs)+j.outputs+1)[:len(j.inputs)]
	defer func() {
		clear(buffers[:cap(buffers)])
		*list = buffers
		bufferLists.Put(list)
	}()

	inherited := j.bindValues(buffers, args)
	if j.writes {
		// The device cannot see another run's verdict, so a bad input must be found here.
		if err := inherited.wait(); err != nil {
			return nil, err
		}
		inherited = nil
	}
	lock(vars)
	defer unlock(vars)
	earlier, err := j.bindVars(buffers, vars)
	if err != nil {
		return nil, err
	}
	// Drawing under the locks keeps the generators in step with the Vars, for a checkpoint.
	for i, in := range j.inputs {
		if in.generator != nil {
			buffers[i] = exec.NewBuffer(in.generator.nextBytes())
		}
	}
	results, err := j.launch(buffers)
	if err != nil {
		return nil, err
	}
	if len(j.checks) > 0 {
		own := &fault{checks: j.checks, status: results[j.outputs]}
		if j.writes && j.outputs > 0 {
			own.keepToSelf()
		}
		inherited, earlier = append(slices.Clip(inherited), own), append(slices.Clip(earlier), own)
	}
	for _, use := range vars {
		if use.written {
			use.variable.version++
			use.variable.faults = earlier
		}
	}
	if j.writes {
		tellOfWrite()
	}
	for _, result := range results[:j.outputs] {
		values = append(values, &value{result, inherited})
	}
	return values, nil
}

func (j *job) varsFor(args *arguments) []varUse {
	if len(args.vars) == 0 {
		return j.vars
	}
	vars := slices.Clone(j.vars)
	for i, use := range vars {
		if use.argument > 0 {
			vars[i].variable = args.vars[use.argument-1]
		}
	}
	slices.SortFunc(vars, lockingOrder)
	return vars
}

// bindValues fills in the inputs that are tensors, and returns their faults.
func (j *job) bindValues(buffers []*exec.Buffer, args *arguments) (inherited faults) {
	for i, in := range j.inputs {
		v := in.fixed
		if in.argument > 0 {
			v = args.values[in.argument-1]
		}
		if v != nil {
			buffers[i], inherited = v.buffer, inherited.with(v.faults)
		}
	}
	return inherited
}

// bindVars fills in the inputs that are Vars, which are locked, and returns what admit does.
func (j *job) bindVars(buffers []*exec.Buffer, vars []varUse) (faults, error) {
	earlier, err := admit(vars)
	if err != nil {
		return nil, err
	}
	for _, use := range vars {
		if use.written {
			if err := use.variable.makeExclusive(j.device); err != nil {
				return nil, err
			}
		}
		buffers[use.input] = use.variable.buffer
	}
	return earlier, nil
}
