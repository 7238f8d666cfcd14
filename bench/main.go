package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"strings"

	"github.com/weft/weft/tensor"
)

type settings struct {
	json, first, check, timeline, profile bool
	via                                   string
	batches                               int
	seed                                  uint64
}

// result is one line of output, as the peers' scripts print it.
type result struct {
	Workload string  `json:"workload"`
	Peer     string  `json:"peer"`
	Device   string  `json:"device"`
	Via      string  `json:"via,omitempty"`
	Sizes    []int   `json:"sizes,omitempty"`
	Micros   float64 `json:"us,omitempty"`
	Error    string  `json:"error,omitempty"`
}

func main() {
	var s settings
	flag.BoolVar(&s.json, "json", false, "print one JSON line per result")
	flag.BoolVar(&s.first, "first", false, "only read the first step's result, to time a cold start from outside")
	flag.BoolVar(&s.check, "check", false, "only check the results")
	flag.BoolVar(&s.timeline, "timeline", false, "also print, on standard error, what each kernel adds to a step on a GPU")
	flag.BoolVar(&s.profile, "profile", false, "also print, on standard error, the profiler's table, and its total beside the measured step")
	flag.StringVar(&s.via, "via", viaCompile, "the interface to time: compile, run, or lazy (plain tensor code, where there are no weights)")
	flag.Uint64Var(&s.seed, "seed", 0, "draw fresh sizes near those in peers/sweep.json")
	flag.IntVar(&s.batches, "batches", 0, "instead, run one compiled function at every batch size up to this")
	ratio := flag.Bool("ratio", false, "compare the results in the named files of JSON lines")
	flag.Parse()

	var err error
	if *ratio {
		err = printRatios(os.Stdout, flag.Args())
	} else {
		err = s.runAll(os.Stdout, flag.Args())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (s settings) runAll(out io.Writer, names []string) error {
	if s.via != viaCompile && s.via != viaRun && s.via != viaLazy {
		return fmt.Errorf("-via is compile, run or lazy, not %q", s.via)
	}
	workloads, err := choose(names, s.seed)
	if err != nil {
		return err
	}
	device, err := tensor.DefaultDevice()
	if err != nil {
		return err
	}
	if s.batches > 0 {
		return printBatches(out, workloads[0], s.batches, s.seed)
	}
	var failed []string
	for _, w := range workloads {
		r := result{Workload: w.Name, Peer: "weft", Device: device.String(), Sizes: w.Sizes}
		if s.via != viaCompile {
			r.Via = s.via
		}
		if micros, err := s.run(w, device); err != nil {
			r.Error, failed = err.Error(), append(failed, w.Name)
		} else {
			r.Micros = math.Round(100*micros) / 100
		}
		if err := s.print(out, r); err != nil {
			return err
		}
	}
	if len(failed) > 0 {
		return errors.New("failed: " + strings.Join(failed, ", "))
	}
	return nil
}

func (s settings) run(w workload, device *tensor.Device) (micros float64, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	tensor.Seed(0)
	j, err := builders[w.Kind](w, s.via)
	if err != nil {
		return 0, err
	}
	if s.first {
		y, err := j.step()
		if err == nil && y != nil {
			_, err = y.Bytes()
		}
		return 0, err
	}
	if err := j.check(); err != nil {
		return 0, fmt.Errorf("check: %w", err)
	}
	if s.check {
		return 0, nil
	}
	runtime.GC() // of what the check and earlier workloads left
	if micros, err = microsecondsPerStep(j.stepAndDrop, device.Synchronize); err == nil && s.profile {
		err = printProfile(os.Stderr, j.stepAndDrop, micros)
	}
	if err == nil && s.timeline {
		err = printTimeline(os.Stderr, j.stepAndDrop)
	}
	return micros / w.repeats(), err
}

func (s settings) print(out io.Writer, r result) (err error) {
	switch {
	case s.json:
		err = json.NewEncoder(out).Encode(r)
	case r.Error != "":
		_, err = fmt.Fprintf(out, "%-22s %s\n", r.Workload, r.Error)
	case s.first || s.check:
		_, err = fmt.Fprintf(out, "%-22s ok\n", r.Workload)
	default:
		_, err = fmt.Fprintf(out, "%-22s %12.2f µs on %s\n", r.Workload, r.Micros, r.Device)
	}
	return err
}
