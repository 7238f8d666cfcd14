// Serve answers HTTP requests with a model that examples/mlp trained. It batches
// concurrent requests, and swaps the weights while it serves; see docs/serving.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/weft/weft/tensor"
)

type options struct {
	address, weights       string
	batch, workers, memory int
	maxBody                int64
	delay, timeout         time.Duration
}

const largestBatch = 1 << 16

func parse(args []string) (o options, err error) {
	flags := flag.NewFlagSet("serve", flag.ExitOnError)
	flags.StringVar(&o.weights, "weights", "", "the safetensors `file` that examples/mlp -save wrote")
	flags.StringVar(&o.address, "address", "127.0.0.1:8080", "where to listen; there is no authentication")
	flags.IntVar(&o.batch, "batch", 64, "the most requests in a batch")
	flags.DurationVar(&o.delay, "delay", time.Millisecond, "how long a request waits for others to join its batch")
	flags.IntVar(&o.workers, "workers", 4, "batches in flight at once")
	flags.DurationVar(&o.timeout, "timeout", 5*time.Second, "the limit on reading a request, and again on answering it")
	flags.Int64Var(&o.maxBody, "max-body", 1<<20, "the largest request, in `bytes`")
	flags.IntVar(&o.memory, "memory", 0, "the limit on device memory, in `bytes`; 0 for none")
	switch err = flags.Parse(args); {
	case o.weights == "" || flags.NArg() > 0:
		err = errors.New("name a file of weights with -weights; -help lists the other flags")
	case o.batch < 1 || o.batch > largestBatch:
		err = fmt.Errorf("-batch must be from 1 to %d", largestBatch)
	case o.workers < 1 || o.timeout <= 0 || o.maxBody < 1:
		err = errors.New("-workers, -timeout and -max-body must be above 0")
	case o.delay >= o.timeout:
		err = errors.New("-delay must be less than -timeout, or a lone request would never be answered")
	}
	return o, err
}

func newServer(ctx context.Context, o options) (s *server, err error) {
	s = &server{options: o}
	if s.device, err = tensor.DefaultDevice(); err != nil {
		return nil, err
	}
	if err := s.device.SetMemoryLimit(o.memory); err != nil {
		return nil, err
	}
	if s.model, err = openClassifier(o.weights); err != nil {
		return nil, err
	}
	s.batcher = &batcher{classify: s.model.classify, size: o.batch, delay: o.delay, timeout: o.timeout, requests: make(chan request)}
	return s, s.model.warm(ctx, o.batch)
}

// serve returns when ctx has ended and the requests in flight are answered.
func (s *server) serve(ctx context.Context, listener net.Listener) error {
	working, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stopWork()
	for range s.workers {
		workers.Go(func() { s.batcher.work(working) })
	}

	longest := 3 * s.timeout // to read, to compute and to write
	web := &http.Server{Handler: s.handler(), ReadTimeout: s.timeout, WriteTimeout: longest, IdleTimeout: time.Minute, MaxHeaderBytes: 16 << 10}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(working, longest)
	defer cancel()
	return errors.Join(web.Shutdown(draining), web.Close())
}

func run(ctx context.Context, out io.Writer, args []string) error {
	o, err := parse(args)
	if err != nil {
		return err
	}
	s, err := newServer(ctx, o)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", o.address)
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(out, "http://%s takes %d features, on %s\n", listener.Addr(), s.model.features, s.device.Describe())
	return s.serve(ctx, listener)
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	if err := run(ctx, os.Stdout, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "serve:", err)
		os.Exit(1)
	}
}
