package card

import (
	"errors"
	"runtime"
	"slices"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph/plan"
)

// maxReplays bounds the recordings of one player, which differ in the inputs that they stage.
const maxReplays = 4

// executable is a loaded plan.
type executable struct {
	device      *Device
	steps       []step
	withLibrary bool // whether it was planned so
	arenaBytes  int
	workspaces  [plan.Lanes]int
	small       []stagedInput
	stager      step
	players     [exec.MaxStreams]*player
}

// player replays a plan on one stream, as a Recording of its own, since the launches of one
// cannot overlap. When an address or a scalar changes, only the calls that take it are updated.
type player struct {
	*executable
	stream    Stream
	graphPath string // see WriteGraph

	replays  []*replay
	latest   *replay
	launched []uint64 // the addresses and scalars that latest has
	// Scratch space for launch, whose calls do not overlap.
	staged  []stagedInput
	inputs  []uint64
	args    []uint64
	bound   []uint64
	changed []int
}

// replay is a recording, with the arguments that each of its calls has now.
type replay struct {
	staged    []stagedInput
	staging   int    // how many calls stage
	calls     []Call // those, and then the plan's
	recording Recording
}

func (e *executable) ArenaBytes() int { return e.arenaBytes }
func (e *executable) Launches() int   { return len(e.steps) }

// reserve adds to the arena.
func (e *executable) reserve(bytes int) (at int) {
	at = e.arenaBytes
	e.arenaBytes += (bytes + exec.Alignment - 1) / exec.Alignment * exec.Alignment
	return at
}

func (e *executable) Launch(b *exec.Bindings) error { return e.on(b.Stream).launch(b) }

// on returns the player for a stream. Calls for one stream do not overlap.
func (e *executable) on(stream int) *player {
	if e.players[stream] == nil {
		e.players[stream] = &player{executable: e, stream: e.device.openQueues()[stream].stream}
	}
	return e.players[stream]
}

func (p *player) launch(b *exec.Bindings) error {
	d := p.device
	if fatal := d.fatal.Load(); fatal != nil {
		return *fatal
	}
	if len(p.steps) == 0 {
		return nil
	}
	// A recording and a stream know their card, and entering it costs a third of a launch.
	// No driver promises that, so a refusal leads to the full path.
	if p.bound = appendBindings(p.bound[:0], b); p.latest != nil && slices.Equal(p.bound, p.launched) &&
		d.note(p.latest.recording.Launch(p.stream)) == nil {
		return nil
	}
	p.latest = nil
	p.chooseStaged(b)
	return d.Do(func() error {
		r := p.replayFor(p.staged)
		if err := p.rebind(r, b); err != nil {
			return err
		}
		p.latest = r
		p.bound, p.launched = p.launched, p.bound
		return r.recording.Launch(p.stream)
	})
}

func (p *player) replayFor(staged []stagedInput) *replay {
	for _, r := range p.replays {
		if slices.Equal(r.staged, staged) {
			return r
		}
	}
	if len(p.replays) == maxReplays {
		p.retire(p.replays[0])
		p.replays = slices.Delete(p.replays, 0, 1)
	}
	p.replays = append(p.replays, p.newReplay(staged))
	return p.replays[len(p.replays)-1]
}

// newReplay returns the calls for a launch that stages those inputs, with no arguments yet.
func (e *executable) newReplay(staged []stagedInput) *replay {
	r := &replay{staged: slices.Clone(staged), calls: e.stagingCalls(len(staged))}
	r.staging = len(r.calls)
	for _, s := range e.steps {
		c := Call{Launch: s.launch, Library: s.library}
		for _, earlier := range s.after {
			c.After = append(c.After, r.staging+earlier)
		}
		for i := 0; i < r.staging && len(s.after) == 0; i++ {
			c.After = append(c.After, i)
		}
		r.calls = append(r.calls, c)
	}
	return r
}

// rebind gives r a recording with the arguments for b.
func (p *player) rebind(r *replay, b *exec.Bindings) error {
	p.setArgs(r, b)
	if r.recording != nil {
		if len(p.changed) == 0 {
			return nil
		}
		err := r.recording.Update(r.calls, p.changed)
		if err == nil {
			return nil
		}
		p.retire(r) // since which arguments it has is now unknown
		if !errors.Is(err, ErrRecordAgain) {
			return err
		}
	}
	recording, err := p.device.config.Driver.Record(r.calls)
	if err != nil {
		return err
	}
	r.recording = recording
	p.writeAwaitedGraph(recording)
	return nil
}

// setArgs gives r's calls the arguments for b, and lists in changed those that had others.
func (p *player) setArgs(r *replay, b *exec.Bindings) {
	p.changed = p.changed[:0]
	for i := range r.calls {
		if i < r.staging {
			p.args = appendStagingArgs(p.args[:0], r.staged[i*stagedPerLaunch:], b)
		} else {
			p.args = p.appendArgs(p.args[:0], &p.steps[i-r.staging], b)
		}
		if c := &r.calls[i]; !slices.Equal(p.args, c.Args) {
			c.Args, p.changed = append(c.Args[:0], p.args...), append(p.changed, i)
		}
	}
}

func appendBindings(values []uint64, b *exec.Bindings) []uint64 {
	for i := range b.Inputs {
		values = append(values, uint64(b.Inputs[i].Addr))
	}
	for i := range b.Outputs {
		values = append(values, uint64(b.Outputs[i].Addr))
	}
	for _, v := range b.Scalars {
		values = append(values, uint64(v))
	}
	return append(values, uint64(b.Arena.Addr))
}

func (p *player) appendArgs(args []uint64, s *step, b *exec.Bindings) []uint64 {
	for _, a := range s.args {
		var v uint64
		switch {
		case a.isScalar:
			v = uint64(b.Scalars[a.scalar])
		case a.Area == plan.Input:
			v = p.inputs[a.At]
		case a.Area == plan.Output:
			v = uint64(b.Outputs[a.At].Addr)
		default:
			v = uint64(b.Arena.Addr) + uint64(a.At)
		}
		args = append(args, v+uint64(a.Offset))
	}
	if s.library != nil {
		args = append(args, uint64(b.Arena.Addr)+uint64(p.workspaces[s.lane]))
	}
	return args
}

// retire takes r's recording away, and destroys it once its launches are done.
func (e *executable) retire(r *replay) {
	if recording := r.recording; recording != nil {
		e.device.retiring.Go(func() {
			e.device.dispose(recording.Destroy)
			runtime.KeepAlive(e) // and so its kernels
		})
	}
	r.recording = nil
}

func (e *executable) Close() {
	e.device.dispose(func() (err error) {
		for _, p := range e.players {
			for i := 0; p != nil && i < len(p.replays); i++ {
				if recording := p.replays[i].recording; recording != nil {
					err = errors.Join(err, recording.Destroy())
				}
			}
		}
		return err
	})
	for _, s := range e.steps {
		if s.library != nil && s.library.Close != nil {
			s.library.Close()
		}
	}
	runtime.KeepAlive(e) // and so its kernels
}
