package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"

	"github.com/weft/weft/tensor"
)

type server struct {
	options
	device    *tensor.Device
	model     *classifier
	batcher   *batcher
	reloading sync.Mutex // so that the file is in memory only once, and the latest wins
}

// number is a float32 that is not null, which package json would take for 0. JavaScript sends a NaN so.
type number float32

func (n *number) UnmarshalJSON(text []byte) error {
	v, err := strconv.ParseFloat(string(text), 32)
	if err != nil {
		return fmt.Errorf("%.40s is not a number that float32 can hold", text)
	}
	*n = number(v)
	return nil
}

type prediction struct {
	Class         int       `json:"class"`
	Probabilities []float32 `json:"probabilities"`
}

type statistics struct {
	Requests int64        `json:"requests"`
	Batches  int64        `json:"batches"`
	Device   tensor.Stats `json:"device"`
}

func (s *server) handler() http.Handler {
	routes := http.NewServeMux()
	routes.Handle("POST /predict", endpoint(s.predict))
	routes.Handle("POST /reload", endpoint(s.reload))
	routes.Handle("GET /stats", endpoint(s.stats))
	// A web page in the user's browser can reach loopback too.
	return http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(routes, s.maxBody))
}

// predict checks a row before it joins a batch, where it could fail other requests.
func (s *server) predict(r *http.Request) (any, error) {
	var question struct {
		Input []number `json:"input"`
	}
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(body, &question)
	}
	if err == nil && len(question.Input) != s.model.features {
		err = fmt.Errorf(`"input" must have %d numbers, not %d`, s.model.features, len(question.Input))
	}
	if err != nil {
		return nil, badRequest{err}
	}
	ctx, cancel := context.WithTimeout(r.Context(), s.timeout)
	defer cancel()
	input := make([]float32, len(question.Input))
	for i, v := range question.Input {
		input[i] = float32(v)
	}
	row, err := s.batcher.do(ctx, input)
	if err != nil {
		return nil, err
	}
	best := slices.Max(row)
	if math.IsNaN(float64(best)) {
		return nil, badRequest{errors.New("the model's output for this input is not a number")}
	}
	return prediction{slices.Index(row, best), row}, nil
}

// reload reads the file that the server was started with. A client cannot name another.
func (s *server) reload(*http.Request) (any, error) {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	return struct{}{}, s.model.reload()
}

func (s *server) stats(*http.Request) (any, error) {
	return statistics{s.batcher.rows.Load(), s.batcher.batches.Load(), s.device.Stats()}, nil
}

// endpoint answers in JSON.
type endpoint func(*http.Request) (any, error)

type badRequest struct{ error }

func (e badRequest) Unwrap() error { return e.error }

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := e(r)
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		answer = map[string]string{"error": err.Error()}
		w.WriteHeader(statusOf(err))
	}
	_ = json.NewEncoder(w).Encode(answer) // the client may have gone
}

func statusOf(err error) int {
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return http.StatusRequestTimeout
	case errors.As(err, new(badRequest)):
		return http.StatusBadRequest
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, tensor.ErrOutOfMemory):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
