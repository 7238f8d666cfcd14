package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/devices"
	"github.com/weft/weft/exec/selfcheck"
	"github.com/weft/weft/internal/bridge"
	"github.com/weft/weft/internal/conformance"
	"github.com/weft/weft/internal/randomgraph"
	"github.com/weft/weft/tensor"
)

const (
	randomGraphs = 100
	largeShare   = 0.1
	// One bug can fail thousands of cases, so each part of the report shows only so much.
	mostFailures, mostLines = 10, 12
)

// settings are the variables that change what a device computes. None holds a path or a secret.
var settings = []string{"WEFT_DEVICE", "WEFT_CPU", "WEFT_DEBUG", "WEFT_ROCBLAS", "WEFT_ZE_TIMEOUT", "HSA_OVERRIDE_GFX_VERSION", "NVIDIA_TF32_OVERRIDE"}

// part is a line of the report: jobs that may run at once, each of which returns its failures.
type part struct {
	name   string
	checks int
	jobs   []func() []error
}

// check prints the report as it goes, so that a crash or a hang leaves what came before.
func check(out io.Writer, args []string) error {
	flags := flag.NewFlagSet("weft check", flag.ContinueOnError)
	every := flags.Int("every", 1, "run only one in so many of the cases, to be quick")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 1 || *every < 1 {
		return errors.New("give at most one device, after any -every with a positive number")
	}
	report := func(format string, args ...any) { _, _ = fmt.Fprintf(out, format+"\n", args...) }
	report("Weft %s, %s, %s/%s", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	for _, name := range settings {
		if value := os.Getenv(name); value != "" {
			report("%s=%s", name, value)
		}
	}
	devices.SkipSelfCheck() // a card that fails it is the one that most needs a report
	device, err := openOrDefault(flags.Arg(0))
	if err != nil {
		return err
	}
	report("device %v: %s\n", device, strings.Join(describe(bridge.Device(device)), "\n  "))
	parts, err := partsFor(device, *every)
	if err != nil {
		return err
	}
	failed := 0
	for _, p := range parts {
		start := time.Now()
		failures, unsupported, fatal := p.run()
		report("%s: %d checks, %d failed, %d not supported by the device (%.1f s)", p.name, p.checks, len(failures), unsupported, time.Since(start).Seconds())
		for _, failure := range failures[:min(len(failures), mostFailures)] {
			lines := strings.Split(strings.TrimSpace(failure.Error()), "\n")
			report("  - %s", strings.Join(lines[:min(len(lines), mostLines)], "\n    "))
		}
		if failed += len(failures); fatal {
			return errors.New("the GPU failed, so the remaining checks were not run; please put all of the above in a bug report")
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d checks failed; please put all of the above in a bug report", failed)
	}
	report("\nAll passed on %v.", device)
	return nil
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(unknown version)"
}

func openOrDefault(name string) (*tensor.Device, error) {
	if name == "" {
		return tensor.DefaultDevice()
	}
	return tensor.OpenDevice(name)
}

func partsFor(device *tensor.Device, every int) (parts []part, err error) {
	d := bridge.Device(device)
	if _, ok := d.Backend().(*card.Device); ok {
		parts = append(parts, part{"first-use check", 1, []func() []error{func() []error { return failuresOf(selfcheck.Run(d)) }}})
	}
	all, err := conformance.Cases()
	var cases []conformance.Case
	for i := 0; i < len(all); i += every {
		cases = append(cases, all[i])
	}
	for _, mode := range []conformance.Mode{conformance.Plain, conformance.Compiled} {
		p := part{name: fmt.Sprintf("ops and gradients, %s", mode), checks: len(cases)}
		for batch := range slices.Chunk(cases, conformance.BatchSize) {
			p.jobs = append(p.jobs, func() []error { return conformance.Run(device, mode, batch) })
		}
		parts = append(parts, p)
	}
	return append(parts, randomPart(d, every)), err
}

func randomPart(d *exec.Device, every int) part {
	p := part{name: "random graphs"}
	for seed := 0; seed < randomGraphs; seed, p.checks = seed+every, p.checks+1 {
		p.jobs = append(p.jobs, func() []error {
			if err := randomgraph.Check(d, randomgraph.Generate(uint64(seed), randomgraph.Options{Large: largeShare})); err != nil {
				return []error{fmt.Errorf("seed %d with -large %v: %w", seed, largeShare, err)}
			}
			return nil
		})
	}
	return p
}

func failuresOf(err error) []error {
	if err == nil {
		return nil
	}
	return []error{err}
}

// run returns the failures in the order of the jobs. It starts none after the card has failed.
func (p part) run() (failures []error, unsupported int, fatal bool) {
	results, turns := make([][]error, len(p.jobs)), make(chan struct{}, runtime.GOMAXPROCS(0))
	var running sync.WaitGroup
	var lost atomic.Bool
	for i, job := range p.jobs {
		if turns <- struct{}{}; lost.Load() {
			break
		}
		running.Go(func() {
			if results[i] = job(); errors.Is(errors.Join(results[i]...), card.ErrFatal) {
				lost.Store(true)
			}
			<-turns
		})
	}
	running.Wait()
	all := slices.Concat(results...)
	failures = slices.DeleteFunc(slices.Clone(all), func(err error) bool { return errors.Is(err, errors.ErrUnsupported) })
	return failures, len(all) - len(failures), lost.Load()
}
