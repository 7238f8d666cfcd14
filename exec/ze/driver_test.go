package ze

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/ze/internal/levelzero"
	"github.com/weft/weft/kernels/gpu"
	"github.com/weft/weft/test/intel"
)

func TestMain(m *testing.M) {
	if os.Setenv("WEFT_CACHE", "off") != nil {
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// mixSource sets one word to three times another, plus a third, plus a number.
var mixSource = card.Source{Text: gpu.OpenCL.Kernel + ` mix_words(global const ulong* args) {
	*(global uint*)args[0] = 3 * *(global uint*)args[1] + *(global uint*)args[2] + args[3];
}`}

func viaOcloc() (levelzero.Format, error) { return levelzero.SPIRV, nil }

var images sync.Map

// remembering keeps what a compiler returns for all the tests, many of which open the card hundreds of times.
func remembering(c card.Compiler) card.Compiler {
	compile := c.Compile
	c.Compile = func(s card.Source) ([]byte, error) {
		if image, ok := images.Load(s.Text); ok {
			return image.([]byte), nil
		}
		image, err := compile(s)
		if err == nil {
			images.Store(s.Text, image)
		}
		return image, err
	}
	return c
}

// stop is how a rig leaves a scenario at its first error.
type stop struct{}

// rig is a driver with a stream, a kernel, and some words that start as zeros.
type rig struct {
	*driver
	stream   card.Stream
	mix      card.Launch
	words    uint64
	host     []byte
	err      error
	releases []func() error
}

const rigWords = 64

// withRig runs a scenario until its first error, and then releases all that it made.
func withRig(scenario func(*rig)) (err error) {
	r := new(rig)
	defer func() {
		if p := recover(); p != nil && p != (stop{}) {
			panic(p)
		}
		if r.stream != nil {
			_, waitErr := twice(r.stream.Synchronize)
			r.err = errors.Join(r.err, waitErr)
		}
		for _, release := range slices.Backward(r.releases) {
			r.err = errors.Join(r.err, release())
		}
		err = r.err
	}()
	r.driver, err = openDriver(0)
	r.keep(err, func() error { return r.Close() })
	image, err := remembering(r.compiler(viaOcloc)).Compile(mixSource)
	r.must(err)
	module, err := r.LoadModule(image)
	r.keep(err, func() error { return module.Unload() })
	r.mix = card.Launch{Grid: [3]uint32{1, 1, 1}, Block: [3]uint32{1, 1, 1}}
	r.mix.Function, err = module.Function("mix_words", 0)
	r.must(err)
	r.words, err = r.Alloc(4 * rigWords)
	r.keep(err, func() error { return r.Free(r.words) })
	r.host, _, err = r.AllocHost(4 * rigWords)
	r.keep(err, func() error { return r.FreeHost(r.host) })
	r.stream = r.newStream()
	clear(r.host)
	r.must(r.stream.CopyToDevice(r.words, r.host))
	scenario(r)
	return nil
}

func (r *rig) must(err error) {
	if r.err = err; err != nil {
		panic(stop{})
	}
}

func (r *rig) keep(err error, release func() error) {
	r.must(err)
	r.releases = append(r.releases, release)
}

func (r *rig) newStream() card.Stream {
	s, err := r.NewStream()
	r.keep(err, func() error { return s.Destroy() })
	return s
}

func (r *rig) newEvent(options card.EventOptions) card.Event {
	e, err := r.NewEvent(options)
	r.keep(err, func() error { return e.Destroy() })
	return e
}

func (r *rig) args(to, tripled, added int, number uint64) []uint64 {
	return []uint64{r.words + 4*uint64(to), r.words + 4*uint64(tripled), r.words + 4*uint64(added), number}
}

// push appends a digit to word 0, in base 3, so that the word shows what ran and in which order.
func (r *rig) push(s card.Stream, digit uint64) {
	r.must(s.Launch(&r.mix, r.args(0, 0, rigWords-1, digit)))
}

func (r *rig) read(s card.Stream) (words [rigWords]uint32) {
	r.must(s.CopyToHost(r.host, r.words))
	r.must(s.Synchronize())
	_, err := binary.Decode(r.host, binary.NativeEndian, &words)
	r.must(err)
	return words
}

// scenarios check their own results, and so are also run with each call failing.
var scenarios = map[string]func(*testing.T, *rig){
	"a recording is replayed with new arguments": func(t *testing.T, r *rig) { replay(t, r, 1, 6, maxCopies+2) },

	"an event orders two streams": func(t *testing.T, r *rig) {
		other, e := r.newStream(), r.newEvent(card.EventOptions{Untimed: true})
		for range 2 {
			r.push(r.stream, 1)
			r.must(errors.Join(r.stream.Record(e), other.Wait(e)))
			r.push(other, 2)
			r.must(errors.Join(other.Record(e), r.stream.Wait(e)))
		}
		assert.EqualValues(t, ((1*3+2)*3+1)*3+2, r.read(r.stream)[0])
	},

	"an interprocess event orders two streams": func(t *testing.T, r *rig) {
		other, e := r.newStream(), r.newEvent(card.EventOptions{Interprocess: true})
		exported, err := e.Export()
		r.must(err)
		twin, err := r.ImportEvent(exported)
		r.keep(err, func() error { return twin.Destroy() })
		for _, want := range []uint32{1*3 + 2, ((1*3+2)*3+1)*3 + 2} {
			r.push(r.stream, 1)
			r.must(r.stream.Record(e))
			r.must(other.Wait(twin))
			r.push(other, 2)
			assert.Equal(t, want, r.read(other)[0])
		}
	},

	"timestamps are in stream order": func(t *testing.T, r *rig) {
		start, end := r.newEvent(card.EventOptions{}), r.newEvent(card.EventOptions{})
		r.must(r.stream.Synchronize())
		intel.Set(t, "ticks", 1<<36-500) // the clock wraps between the events
		r.must(r.stream.Record(start))
		r.push(r.stream, 1)
		r.must(r.stream.Record(end))
		r.must(end.Synchronize())
		elapsed, err := end.Since(start)
		r.must(err)
		assert.Equal(t, 40*time.Microsecond, elapsed, "a barrier, a kernel, a barrier and a timestamp take 10 µs each")
	},
}

// replay runs random calls, each of which mixes the words of those that it follows into its own.
func replay(t *testing.T, r *rig, seed uint64, count, launches int) {
	random := rand.New(rand.NewPCG(seed, 0))
	calls := randomCalls(random, count)
	operands := func(i int) (tripled, added int) {
		all := append(slices.Clone(calls[i].After), i, rigWords-1)
		return all[0], all[1]
	}
	var want [rigWords]uint32
	var recording card.Recording
	for launch := range launches {
		var changed []int
		for i := range calls {
			tripled, added := operands(i)
			if launch == 0 || random.IntN(2) == 0 {
				calls[i].Launch, calls[i].Args, changed = r.mix, r.args(i, tripled, added, random.Uint64N(1000)), append(changed, i)
			}
			want[i] = 3*want[tripled] + want[added] + uint32(calls[i].Args[3])
		}
		if launch == 0 {
			var err error
			recording, err = r.Record(calls)
			r.keep(err, func() error { return recording.Destroy() })
		} else {
			r.must(recording.Update(calls, changed))
		}
		// A launch that fails has queued nothing, so it can be tried again.
		if err := recording.Launch(r.stream); err != nil {
			r.must(recording.Launch(r.stream))
			r.releases = append(r.releases, func() error { return err })
		}
	}
	assert.Equal(t, want, r.read(r.stream))
}

// noLeak fails the test if it ends with more of the driver's objects than there are now.
func noLeak(t *testing.T) {
	leaked := intel.Counter(t, "live")
	t.Cleanup(func() { assert.Zero(t, leaked(), "objects leaked") })
}

func TestScenariosInManyOrdersWithBothFormsOfLaunch(t *testing.T) {
	for apiMinor, form := range map[int64]string{13: "launches", 14: "launches_with_arguments"} {
		t.Run(form, func(t *testing.T) {
			noLeak(t)
			intel.Set(t, "api_minor", apiMinor)
			used := intel.Counter(t, form)
			for seed := range int64(20) {
				intel.Set(t, "seed", seed)
				for name, scenario := range scenarios {
					require.NoError(t, withRig(func(r *rig) { scenario(t, r) }), name)
				}
				require.NoError(t, withRig(func(r *rig) { replay(t, r, uint64(seed), 40, 10) }))
			}
			assert.Positive(t, used())
		})
	}
}

func TestReplayingMakesNothingNew(t *testing.T) {
	noLeak(t)
	closed, executed, live := intel.Counter(t, "closed_lists"), intel.Counter(t, "executions"), intel.Counter(t, "live")
	require.NoError(t, withRig(func(r *rig) {
		replay(t, r, 0, 3, 1000)
		assert.Less(t, live(), int64(60))
	}))
	assert.EqualValues(t, maxCopies, closed())
	assert.EqualValues(t, 1000, executed())
}

func TestSingleLaunchesOutlastTheirRingOfArguments(t *testing.T) {
	noLeak(t)
	require.NoError(t, withRig(func(r *rig) {
		var want uint32
		for i := range uint32(argumentRingBytes/cacheLine + 100) {
			r.push(r.stream, uint64(i))
			want = 3*want + i
		}
		assert.Equal(t, want, r.read(r.stream)[0])
	}))
}

func TestAForeignStreamsCommandsKeepTheirPlace(t *testing.T) {
	noLeak(t)
	for seed := range int64(20) {
		intel.Set(t, "seed", seed)
		require.NoError(t, withRig(func(r *rig) {
			r.must(r.stream.Synchronize())
			list, err := r.NewImmediateList()
			r.keep(err, list.Destroy)
			s, err := r.StreamOf(uintptr(list))
			r.must(err)
			binary.NativeEndian.PutUint32(r.host, 5)
			r.must(list.Copy(r.words, levelzero.Address(r.host), 4))
			r.must(s.CopyOnDevice(r.words+4, r.words, 4))
			r.must(list.Copy(r.words+8, r.words+4, 4))
			assert.EqualValues(t, 5, r.read(s)[2])
		}))
	}
}

// callback has the host multiply word 0 by 10, between two kernels.
func callback(t *testing.T, r *rig) {
	r.push(r.stream, 2)
	r.must(r.stream.CopyToHost(r.host, r.words))
	r.must(r.stream.Call(func() { r.host[0] *= 10 }))
	r.must(r.stream.CopyToDevice(r.words, r.host))
	r.push(r.stream, 1)
	assert.EqualValues(t, 61, r.read(r.stream)[0])
}

func TestACallbackRunsInStreamOrder(t *testing.T) {
	noLeak(t)
	for seed := range int64(20) {
		intel.Set(t, "seed", seed)
		require.NoError(t, withRig(func(r *rig) { callback(t, r) }))
	}
}

func TestAnEventIsDoneUntilRecordedAndThenOnlyAfterItsWork(t *testing.T) {
	noLeak(t)
	for _, options := range []card.EventOptions{{}, {Untimed: true}, {Blocking: true, External: true}, {Interprocess: true}} {
		require.NoError(t, withRig(func(r *rig) {
			e := r.newEvent(options)
			done := func() bool {
				done, err := e.Query()
				r.must(err)
				return done
			}
			assert.True(t, done())
			r.must(errors.Join(e.Synchronize(), r.stream.Wait(e), r.stream.Synchronize()))
			intel.Set(t, "stalled", 1)
			r.must(r.stream.Record(e))
			assert.False(t, done())
			assert.NotZero(t, e.Handle())
			_, err := e.Since(e)
			assert.Error(t, err)
			intel.Set(t, "stalled", 0)
			r.must(e.Synchronize())
			assert.True(t, done())
		}))
	}
}

func TestAnotherProcessSeesAnExportedEvent(t *testing.T) {
	noLeak(t)
	require.NoError(t, withRig(func(r *rig) {
		if text := os.Getenv("ZE_TEST_EXPORTED"); text != "" {
			var exported []byte
			_, err := fmt.Sscanf(text, "%x", &exported)
			r.must(err)
			e, err := r.ImportEvent(exported)
			r.keep(err, func() error { return e.Destroy() })
			done, err := e.Query()
			r.must(err)
			fmt.Println("done:", done)
			return
		}
		e := r.newEvent(card.EventOptions{Interprocess: true})
		exported, err := e.Export()
		r.must(err)
		ask := func() string {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
			child.Env = append(os.Environ(), fmt.Sprintf("ZE_TEST_EXPORTED=%x", exported))
			out, err := child.CombinedOutput()
			require.NoError(t, err, "%s", out)
			return string(out)
		}
		intel.Set(t, "stalled", 1)
		r.must(r.stream.Record(e))
		assert.Contains(t, ask(), "done: false")
		intel.Set(t, "stalled", 0)
		r.must(e.Synchronize())
		assert.Contains(t, ask(), "done: true")
		_, err = r.ImportEvent(exported[1:])
		assert.ErrorContains(t, err, "64 bytes")
	}))
}

func TestExtent(t *testing.T) {
	noLeak(t)
	require.NoError(t, withRig(func(r *rig) {
		bytes, err := r.Extent(r.words + 12)
		r.must(err)
		assert.Equal(t, 4*rigWords-12, bytes)
		_, err = r.Extent(8)
		assert.ErrorContains(t, err, "not in memory of Weft's Level Zero context")
	}))
}
