package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestProfileEndsWithBothTimes(t *testing.T) {
	j, err := training(shrunk(standard[0]), viaCompile)
	require.NoError(t, err)
	require.NoError(t, j.stepAndDrop())
	var out strings.Builder
	if err = printProfile(&out, j.stepAndDrop, 1e5); err != nil && strings.Contains(err.Error(), "cannot be profiled") {
		t.Skip(err)
	}
	require.NoError(t, err)
	assert.Regexp(t, `gradient of mlp.go:(?s:.*)total of 5 runs\nprofile: [\d.]+ µs a step over 5 steps; measured: 100000.00 µs`, out.String())
}
