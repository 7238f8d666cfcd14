package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

// save writes a model each of whose layers multiplies by scale, so that a mix of two models shows.
func save(t *testing.T, path string, scale float32) {
	weights := map[string]*tensor.Tensor{}
	for _, layer := range []string{"fc1", "fc2", "fc3"} {
		weights[layer+".weight"], weights[layer+".bias"] = tensor.From([]float32{scale, 0, 0, scale}, 2, 2), tensor.From([]float32{0, 0})
	}
	require.NoError(t, tensorio.WriteSafetensors(path, weights, nil))
}

// chance is that model's probability of class 0 for the input [x, 0].
func chance(x, scale float64) float64 { return 1 / (1 + math.Exp(-x*scale*scale*scale)) }

type running struct {
	*server
	address string
	client  *http.Client
	stop    func() error
}

// start serves on a free port of loopback. before, unless nil, is called ahead of each batch.
func start(t *testing.T, before func(context.Context), args ...string) running {
	path := filepath.Join(t.TempDir(), "weights.safetensors")
	save(t, path, 1)
	o, err := parse(append([]string{"-weights", path, "-batch", "4"}, args...))
	require.NoError(t, err)
	s, err := newServer(t.Context(), o)
	require.NoError(t, err)
	if before != nil {
		s.batcher.classify = func(ctx context.Context, rows [][]float32) ([][]float32, error) {
			before(ctx)
			return s.model.classify(ctx, rows)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- s.serve(ctx, listener) }()
	r := running{s, listener.Addr().String(), &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, sync.OnceValue(func() error {
		cancel()
		return <-ended
	})}
	t.Cleanup(func() { assert.NoError(t, r.stop()) })
	return r
}

func (r running) send(t *testing.T, method, path, body string) (status int, answer string) {
	request, err := http.NewRequest(method, "http://"+r.address+path, strings.NewReader(body))
	require.NoError(t, err)
	response, err := r.client.Do(request)
	require.NoError(t, err)
	defer func() { assert.NoError(t, response.Body.Close()) }()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func (r running) ask(t *testing.T, x float64) float64 {
	status, answer := r.send(t, "POST", "/predict", fmt.Sprintf(`{"input": [%v, 0]}`, x))
	require.Equal(t, http.StatusOK, status, answer)
	var p prediction
	require.NoError(t, json.Unmarshal([]byte(answer), &p))
	assert.Zero(t, p.Class)
	return float64(p.Probabilities[0])
}

func TestConcurrentRequestsShareBatchesAndNothingElse(t *testing.T) {
	r := start(t, nil, "-delay", "1h", "-timeout", "2h")
	save(t, r.weights, 2)
	r.send(t, "POST", "/reload", "")
	var all sync.WaitGroup
	for i := range 7 {
		x := float64(i+1) / 20
		all.Go(func() { assert.InDelta(t, chance(x, 2), r.ask(t, x), 1e-6) })
	}
	status, answer := r.send(t, "POST", "/predict", `{"input": [3e38, 0]}`)
	assert.Equal(t, http.StatusBadRequest, status)
	assert.Contains(t, answer, "not a number")
	all.Wait()
	_, answer = r.send(t, "GET", "/stats", "")
	assert.Contains(t, answer, `"requests":8,"batches":2,`)
}

func TestBadRequests(t *testing.T) {
	r := start(t, nil, "-max-body", "100")
	for body, want := range map[string]int{
		``: 400, `{"input": [1, 2]} and more`: 400, `{"input": [1]}`: 400, `{"input": [1, 1e99]}`: 400, `{"input": "x"}`: 400,
		`{"input": [null, 2]}`: 400, `{"input": [1, 2]}` + strings.Repeat(" ", 100): 413,
	} {
		status, answer := r.send(t, "POST", "/predict", body)
		assert.Equal(t, want, status, body)
		assert.Contains(t, answer, `"error"`)
	}
	status, _ := r.send(t, "GET", "/reload", "")
	assert.Equal(t, http.StatusMethodNotAllowed, status)
	assert.InDelta(t, chance(1, 1), r.ask(t, 1), 1e-6)
}

func TestWeightsAreSwappedWholeWhileServing(t *testing.T) {
	r := start(t, nil, "-delay", "0")
	swapping, stop := context.WithCancel(t.Context())
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for swapping.Err() == nil {
				got := r.ask(t, 0.25)
				assert.Less(t, min(math.Abs(got-chance(0.25, 1)), math.Abs(got-chance(0.25, 2))), 1e-6)
			}
		})
	}
	for i := range 10 {
		scale := float32(1 + i%2)
		save(t, r.weights, scale)
		status, _ := r.send(t, "POST", "/reload", "")
		assert.Equal(t, http.StatusOK, status)
		assert.InDelta(t, chance(0.25, float64(scale)), r.ask(t, 0.25), 1e-6)
	}
	stop()
	all.Wait()

	require.NoError(t, os.WriteFile(r.weights, []byte("not weights"), 0o600))
	status, _ := r.send(t, "POST", "/reload", "")
	assert.Equal(t, http.StatusInternalServerError, status)
	save(t, r.weights, float32(math.NaN()))
	status, answer := r.send(t, "POST", "/reload", "")
	assert.Equal(t, http.StatusInternalServerError, status)
	assert.Contains(t, answer, "NaN")
	assert.InDelta(t, chance(0.25, 2), r.ask(t, 0.25), 1e-6)
}

func TestTimeOuts(t *testing.T) {
	r := start(t, func(ctx context.Context) { <-ctx.Done() }, "-timeout", "300ms")
	silent, err := net.Dial("tcp", r.address)
	require.NoError(t, err)
	slow, err := net.Dial("tcp", r.address)
	require.NoError(t, err)
	_, err = io.WriteString(slow, "POST /predict HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\n\r\n{")
	require.NoError(t, err)
	status, answer := r.send(t, "POST", "/predict", `{"input": [1, 0]}`)
	assert.Equal(t, http.StatusServiceUnavailable, status, answer)

	for client, want := range map[net.Conn]string{silent: "^$", slow: "^HTTP/1.1 408"} {
		require.NoError(t, client.SetReadDeadline(time.Now().Add(10*time.Second)))
		said, err := io.ReadAll(client)
		assert.NoError(t, err, "the server hangs up on a client that stops talking")
		assert.Regexp(t, want, string(said))
		assert.NoError(t, client.Close())
	}
}

func TestShutdownAnswersTheRequestsInFlight(t *testing.T) {
	arrived, proceed := make(chan struct{}), make(chan struct{})
	r := start(t, func(context.Context) {
		close(arrived)
		<-proceed
	})
	var all sync.WaitGroup
	all.Go(func() { assert.InDelta(t, chance(1, 1), r.ask(t, 1), 1e-6) })
	<-arrived
	all.Go(func() { assert.NoError(t, r.stop()) })
	time.Sleep(50 * time.Millisecond) // for the shutdown to begin
	close(proceed)
	all.Wait()
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestRun(t *testing.T) {
	path := filepath.Join(t.TempDir(), "weights.safetensors")
	save(t, path, 1)
	o, err := parse([]string{"-weights", path})
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(o.address, "127.0.0.1:"))

	ctx, stop := context.WithCancel(t.Context())
	assert.NoError(t, run(ctx, writerFunc(func(line []byte) (int, error) {
		assert.Regexp(t, `^http://127.0.0.1:\d+ takes 2 features`, string(line))
		stop()
		return len(line), nil
	}), []string{"-weights", path, "-batch", "1", "-address", "127.0.0.1:0"}))

	other, empty := filepath.Join(t.TempDir(), "other.safetensors"), filepath.Join(t.TempDir(), "none.safetensors")
	require.NoError(t, tensorio.WriteSafetensors(empty, map[string]*tensor.Tensor{"fc3.weight": tensor.Zeros(0, 2)}, nil))
	require.NoError(t, tensorio.WriteSafetensors(other, nil, nil))
	for want, args := range map[string][]string{
		"-weights": {}, "-batch": {"-weights", path, "-batch", "0"}, "-workers": {"-weights", path, "-workers", "0"},
		"negative": {"-weights", path, "-memory", "-1"}, "fc1.weight": {"-weights", other},
		"is empty": {"-weights", empty}, "-delay": {"-weights", path, "-delay", "1m"},
	} {
		assert.ErrorContains(t, run(ctx, io.Discard, append(args, "-address", "127.0.0.1:0")), want)
	}
}
