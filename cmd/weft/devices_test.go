package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/card"
)

func TestDevices(t *testing.T) {
	var out strings.Builder
	require.NoError(t, listDevices(&out, nil))
	for _, row := range []string{
		`^cpu +\w+ CPU `, `\ncuda +(unavailable: |.*compute capability)`, `\nrocm +(unavailable: |.*wavefronts)`, `\nze +\w`, `\nthe default is \w+`,
	} {
		assert.Regexp(t, row, out.String())
	}
}

func TestCheck(t *testing.T) {
	var out strings.Builder
	require.NoError(t, check(&out, []string{"-every", "200"}), "%s", &out)
	assert.Regexp(t, `^Weft .*, go1(?s:.*)\ndevice \w+(?s:.*)\nops and gradients, compiled: [1-9]\d* checks, 0 failed(?s:.*)\nrandom graphs: 1 checks(?s:.*)All passed`, out.String())
	assert.ErrorContains(t, check(io.Discard, []string{"abacus"}), "unknown device")
	assert.ErrorContains(t, check(io.Discard, []string{"-every", "0"}), "positive")
}

func TestAPartSortsItsFailures(t *testing.T) {
	wrong := errors.New("wrong")
	job := func(errs ...error) func() []error { return func() []error { return errs } }
	failures, unsupported, fatal := part{jobs: []func() []error{job(), job(wrong, fmt.Errorf("float64: %w", errors.ErrUnsupported))}}.run()
	assert.Equal(t, []any{[]error{wrong}, 1, false}, []any{failures, unsupported, fatal})

	var lost part
	for range 10_000 {
		lost.jobs = append(lost.jobs, job(card.ErrFatal))
	}
	failures, _, fatal = lost.run()
	assert.True(t, fatal)
	assert.Less(t, len(failures), len(lost.jobs))
}
