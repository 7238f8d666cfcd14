package main

import (
	"context"
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensorio"
)

const verse = "naïve café, 日本\n"

func fileOf(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "text")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func tiny(data string, more ...string) []string {
	return slices.Concat(strings.Fields("-layers 1 -width 16 -heads 2 -length 8 -batch 8 -lr 0.02 -sample 0"), []string{"-data", data}, more)
}

func TestATextIsLearntPlottedAndContinued(t *testing.T) {
	data := fileOf(t, "\ufeff"+strings.Repeat(strings.ReplaceAll(verse, "\n", "\r\n"), 20))
	for precision := range precisions {
		t.Run(precision, func(t *testing.T) {
			var out strings.Builder
			picture := filepath.Join(t.TempDir(), "loss.svg")
			require.NoError(t, run(t.Context(), &out, tiny(data, "-precision", precision, "-steps", "100", "-every", "40", "-plot", picture,
				"-sample", "43", "-temperature", "0", "-prompt", "na")...))
			assert.Contains(t, out.String(), "300 characters of 13 kinds")
			assert.Contains(t, out.String(), "\n\n"+strings.Repeat(verse, 3))

			svg, err := os.ReadFile(picture)
			require.NoError(t, err)
			var drawn struct {
				Points []struct{} `xml:"circle"`
			}
			require.NoError(t, xml.Unmarshal(svg, &drawn))
			assert.Len(t, drawn.Points, 2*3)
		})
	}
}

func TestAStoppedRunResumesAndEndsOnTheSameBits(t *testing.T) {
	data := fileOf(t, strings.Repeat(verse, 20))
	unbroken, resumed := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
	args := tiny(data, "-steps", "6", "-dropout", "0.2", "-checkpoint")
	require.NoError(t, run(t.Context(), io.Discard, append(args, unbroken, "-every", "1")...))
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for _, step := range []string{"1", "2", "3"} {
		require.ErrorContains(t, run(stopped, io.Discard, append(args, resumed)...), "stopped after step "+step)
	}
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, append(args, resumed, "-every", "1")...))
	assert.Contains(t, out.String(), "resumed after step 3")
	assert.NotContains(t, out.String(), "note")

	want, wantMetadata, err := tensorio.ReadSafetensors(unbroken)
	require.NoError(t, err)
	got, metadata, err := tensorio.ReadSafetensors(resumed)
	require.NoError(t, err)
	assert.Equal(t, wantMetadata, metadata)
	for name, w := range want {
		a, err := w.Bytes()
		require.NoError(t, err)
		b, err := got[name].Bytes()
		require.NoError(t, err)
		assert.Equal(t, a, b, name)
	}

	for _, flag := range []string{"-heads", "-layers", "-width", "-length"} {
		assert.ErrorContains(t, run(t.Context(), io.Discard, append(args, resumed, flag, "4")...), "is for -heads 2 -layers 1 -width 16 -length 8;")
	}
	other := fileOf(t, strings.Repeat(strings.ReplaceAll(verse, "v", "w"), 20))
	assert.ErrorContains(t, run(t.Context(), io.Discard, append(args, resumed, "-data", other)...), `characters such as "vw"`)

	other = fileOf(t, verse+strings.Repeat("é", 200))
	require.NoError(t, run(t.Context(), &out, append(args, resumed, "-data", other, "-steps", "7", "-lr", "0.5")...))
	assert.Contains(t, out.String(), "-lr was 0.02, and is now 0.5")
	assert.Contains(t, out.String(), "the text, -batch or -precision has changed")
}

func TestUTF16IsDecoded(t *testing.T) {
	for _, data := range []string{"\xff\xfea\x00\x3d\xd8\x00\xde", "\xfe\xff\x00a\xd8\x3d\xde\x00"} {
		text, err := decodeText([]byte(data))
		require.NoError(t, err)
		assert.Equal(t, "\ufeffa😀", text)
	}
}

func TestBadInputIsExplained(t *testing.T) {
	data := fileOf(t, strings.Repeat(verse, 20))
	for message, args := range map[string][]string{
		"-data FILE":             nil,
		"it has 0 characters":    tiny(fileOf(t, "")),
		"it has 89 characters":   tiny(fileOf(t, strings.Repeat("é", 89))),
		"not UTF-8 text: line 2": tiny(fileOf(t, "a\ncaf\xe9\n")),
		"full of NULs":           tiny(fileOf(t, strings.Repeat("a\x00", 100))),
		`"be" is not a flag`:     tiny(data, "-prompt", "to", "be"),
		"must be finite":         tiny(data, "-temperature", "inf"),
		"-batch times -length":   tiny(data, "-batch", "100000000"),
		"-data and -plot both":   tiny(data, "-plot", data),
		"cannot create a file":   tiny(data, "-checkpoint", filepath.Join(t.TempDir(), "absent", "run")),
		"there is no checkpoint": tiny(data, "-steps", "0", "-checkpoint", data+"x"),
		"has no 'z'":             tiny(data, "-prompt", "z"),
		"into 3 heads":           tiny(data, "-heads", "3"),
		"lr is -1":               tiny(data, "-lr", "-1"),
		"try a lower -lr":        tiny(data, "-lr", "1e30", "-steps", "3"),
	} {
		assert.ErrorContains(t, run(t.Context(), io.Discard, args...), message)
	}
	assert.NoError(t, run(t.Context(), io.Discard, tiny(fileOf(t, strings.Repeat("é", 90)), "-steps", "1")...))
}
