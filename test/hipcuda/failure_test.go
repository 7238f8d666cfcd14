package hipcuda

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/devices"
)

// trial is one failure, in a process of its own, since a driver starts only once.
type trial struct {
	Function string
	After    int
	How      failure
}

// outcome is what the process prints. It has already checked values and leaks.
type outcome struct {
	Failed bool   // whether the failure came in the first run of the workload
	Error  string // of that run
	Calls  map[string]int
}

func (o outcome) streamWaits() int {
	return o.Calls["cuStreamSynchronize"] + o.Calls["hipStreamSynchronize"]
}

const outcomePrefix = "outcome: "

var (
	// A failure to release, or of a call that has a second try, need not reach the user.
	mayPassUnseen = regexp.MustCompile(`Destroy|destroy|Free|Unload|Release|SetCurrent|SetDevice|GraphLaunch`)
	allocates     = regexp.MustCompile(`Alloc|Malloc|Instantiate|ModuleLoad|create_handle`)
)

// Running out of memory is met by freeing some and trying again.
func (c trial) mustBeSeen() bool {
	return c.How == forGood || c.How == once && !mayPassUnseen.MatchString(c.Function)
}

func TestAFailureOfAnyCallIsAnErrorAndLeaksNothing(t *testing.T) {
	needStandIn(t)
	if childTask != "" {
		runTrial(t)
		return
	}
	test := t.Name()
	for device, libraries := range map[string][]string{"cuda": {"cuda"}, "rocm:1": {"hip", "rocblas"}} {
		for i, name := range libraries {
			libraries[i] = filepath.Join(folder, name)
		}
		try := func(t *testing.T, c trial) (o outcome) {
			task, err := json.Marshal(c)
			require.NoError(t, err)
			output, err := inChild(t, test, string(task), "WEFT_DEVICE="+device, "WEFT_CACHE=off", "LD_LIBRARY_PATH="+strings.Join(libraries, ":"))
			require.NoError(t, err, "%+v\n%s", c, output)
			_, report, _ := strings.Cut(output, outcomePrefix)
			require.NoError(t, json.NewDecoder(strings.NewReader(report)).Decode(&o), output)
			return o
		}
		t.Run(device, func(t *testing.T) {
			sound := try(t, trial{})
			require.Empty(t, sound.Error)
			for _, function := range slices.Sorted(maps.Keys(sound.Calls)) {
				t.Run(function, func(t *testing.T) {
					t.Parallel()
					for _, c := range trialsOf(function, sound.Calls[function]) {
						o := try(t, c)
						// Before a release, a wait for the stream takes the place of a wait for an event that fails.
						waitedInstead := strings.Contains(function, "Event") && o.streamWaits() > sound.streamWaits()
						if o.Failed && c.mustBeSeen() && !waitedInstead {
							assert.NotEmpty(t, o.Error, "%+v", c)
						}
					}
				})
			}
		})
	}
}

// trialsOf fails each call of a function once, and loses the card at the middle one.
func trialsOf(function string, count int) (trials []trial) {
	for after := range count {
		trials = append(trials, trial{function, after, once})
		if allocates.MatchString(function) {
			trials = append(trials, trial{function, after, onceOutOfMemory})
		}
	}
	return append(trials, trial{function, count / 2, forGood})
}

func runTrial(t *testing.T) {
	var c trial
	require.NoError(t, json.Unmarshal([]byte(childTask), &c))
	inject(c.Function, c.After, c.How)
	var o outcome
	func() { // after which no tensor is reachable
		w := newWorkload(t)
		if err := w.run(); err != nil {
			o.Error = err.Error()
		}
		if o.Failed = calls()[c.Function] > c.After; o.Failed && c.How != forGood && devices.InUse() != nil {
			assert.NoError(t, w.run(), "the device is still usable")
		}
	}()
	if c.How != forGood { // nothing can be released on a card that is lost
		assert.NoError(t, audit(devices.InUse()))
	}
	o.Calls = calls()
	fmt.Print(outcomePrefix)
	require.NoError(t, json.NewEncoder(os.Stdout).Encode(o))
}
