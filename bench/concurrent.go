package main

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/weft/weft/tensor"
)

const (
	clients       = 16
	requestsEach  = 1000 // in a step, so that starting the goroutines does not count
	checkRequests = 3
)

// concurrent are workloads that the peers lack.
var concurrent = []workload{{Name: "mlp-infer-16", Kind: "clients", Op: "relu", Sizes: []int{1, 784, 512, 512, 10}}}

// repeats is how many times a step does what is to be timed.
func (w workload) repeats() float64 {
	if w.Kind == "clients" {
		return clients * requestsEach
	}
	return 1
}

// servingClients is serving from several goroutines, each with a request of its own. Every response is compared with the first.
func servingClients(w workload, via string) (*job, error) {
	model, shape := newMLP(w), w.Sizes[:2]
	run := runner(via, model.Forward)
	var requests, responses [clients][]float32
	for i := range requests {
		var err error
		if requests[i], err = tensor.Read[float32](tensor.Normal(shape...)); err != nil {
			return nil, err
		}
	}
	ask := func(client int) error {
		y, err := run(tensor.From(requests[client], shape...))
		if err != nil {
			return err
		}
		response, err := tensor.Read[float32](y)
		if responses[client] == nil {
			responses[client] = response
		} else if err == nil && !slices.Equal(response, responses[client]) {
			err = errors.New("a request got another response than before")
		}
		return err
	}
	all := func(count int) error {
		var errs [clients]error
		var asking sync.WaitGroup
		for client := range clients {
			asking.Go(func() {
				var err error
				for i := 0; i < count && err == nil; i++ {
					err = ask(client)
				}
				errs[client] = err
			})
		}
		asking.Wait()
		return cmp.Or(errs[:]...)
	}
	return &job{
		step: func() (*tensor.Tensor, error) { return nil, all(requestsEach) },
		check: func() error {
			err := all(checkRequests)
			for i := 0; i < clients && err == nil; i++ {
				err = checkForward(w, model, tensor.From(requests[i], shape...), tensor.From(responses[i], shape[0], -1))
			}
			return err
		},
	}, nil
}
