package hipcuda

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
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
	Error           string // of the first run of the workload
	Excused         bool   // whether the failure came where workload.retrying allows for one
	FirstRun, Calls map[string]int
}

const outcomePrefix = "outcome: "

var (
	// A release has no one to report to, and tries twice to enter the card.
	releases  = regexp.MustCompile(`Destroy|destroy|Free|Unload|Release|SetCurrent|SetDevice`)
	allocates = regexp.MustCompile(`Alloc|Malloc|Instantiate|ModuleLoad|create_handle`)
	// secondTries are the calls that a back end makes when the first of each pair has failed.
	secondTries = [][2]*regexp.Regexp{
		{regexp.MustCompile(`Event`), regexp.MustCompile(`StreamSynchronize`)}, // to wait before a release
		{regexp.MustCompile(`rtc`), regexp.MustCompile(`CreateProgram`)},       // to compile a batch's kernels one by one
		{regexp.MustCompile(`GraphLaunch`), regexp.MustCompile(`GraphLaunch`)}, // having entered the card
	}
)

func (o outcome) count(functions *regexp.Regexp) (total int) {
	for function, count := range o.FirstRun {
		if functions.MatchString(function) {
			total += count
		}
	}
	return total
}

// mustBeSeen reports whether the user must have had an error. Running out of memory is met by freeing some.
func (c trial) mustBeSeen(o, sound outcome) bool {
	if failed := o.FirstRun[c.Function] > c.After; !failed || c.How != once {
		return failed && c.How == forGood
	}
	triedAgain := slices.ContainsFunc(secondTries, func(try [2]*regexp.Regexp) bool {
		return try[0].MatchString(c.Function) && o.count(try[1]) > sound.count(try[1])
	})
	return !triedAgain && !o.Excused && !releases.MatchString(c.Function)
}

func TestAFailureOfAnyCallIsAnErrorAndLeaksNothing(t *testing.T) {
	needStandIn(t)
	if childTask != "" {
		runTrial(t)
		return
	}
	test := t.Name()
	for device, libraries := range map[string][]string{"cuda": {"cuda"}, "rocm:1": {"hip", "rocblas"}} {
		env := using(device, libraries...)
		try := func(t *testing.T, c trial) (o outcome) {
			task, err := json.Marshal(c)
			require.NoError(t, err)
			output, err := inChild(t, test, string(task), env...)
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
						if o := try(t, c); c.mustBeSeen(o, sound) {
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
	devices.SkipSelfCheck() // which would make most of the calls, and the same ones
	inject(c.Function, c.After, c.How)
	var o outcome
	func() { // after which no tensor is reachable
		w, failed := newWorkload(t), func() bool { return calls()[c.Function] > c.After }
		w.retrying = func(call func()) {
			before := failed()
			call()
			o.Excused = o.Excused || failed() != before
		}
		if err := w.run(); err != nil {
			o.Error = err.Error()
		}
		if o.FirstRun = calls(); failed() && c.How != forGood && devices.InUse() != nil {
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
