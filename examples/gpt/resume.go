package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"

	"github.com/weft/weft/internal/transformer"
	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

const identityFormat = "-heads %d and the characters %q"

// identity is what a checkpoint must share with this run, though the weights' shapes do not show it.
func (t *trainer) identity() string {
	return fmt.Sprintf(identityFormat, t.model.Heads, string(t.text.alphabet))
}

// resume loads the checkpoint, if there is one, and returns how many steps it had done.
func (t *trainer) resume(out io.Writer) (int, error) {
	_, err := os.Stat(t.checkpoint)
	switch absent := errors.Is(err, fs.ErrNotExist); {
	case absent && t.steps == 0 && t.checkpoint != "":
		return 0, fmt.Errorf("-steps 0 only samples, but there is no checkpoint %s", t.checkpoint)
	case absent || t.opt.Err() != nil:
		return 0, t.opt.Err()
	}
	if err := t.load(); err != nil {
		return 0, fmt.Errorf("cannot resume: %w", err)
	}
	last := t.history[len(t.history)-1]
	_, _ = fmt.Fprintf(out, "resumed after step %d\n", last.Step)
	if last.Step < t.steps {
		err = t.noteChanges(out, last)
	} else if t.steps > 0 {
		_, _ = fmt.Fprintln(out, "to train further, raise -steps; to start afresh, name another -checkpoint")
	}
	return last.Step, errors.Join(err, t.opt.Set("lr", t.rate))
}

func (t *trainer) load() error {
	stored, err := tensorio.Inspect(t.checkpoint)
	if err != nil {
		return err
	}
	if err := t.checkFit(stored); err != nil {
		return fmt.Errorf("%s %w", t.checkpoint, err)
	}
	saved, err := t.state.Load(t.checkpoint)
	if err == nil && (json.Unmarshal([]byte(saved["history"]), &t.history) != nil || len(t.history) == 0) {
		err = fmt.Errorf("%s has no record of its steps", t.checkpoint)
	}
	return err
}

// checkFit says which text and flags a checkpoint needs, where loading it would only list shapes.
func (t *trainer) checkFit(stored *tensorio.Contents) error {
	var c transformer.Config
	var alphabet string
	identity, _ := stored.Metadata["user.model"].(string)
	if _, err := fmt.Sscanf(identity, identityFormat, &c.Heads, &alphabet); err != nil {
		return errors.New("is not a checkpoint of this program")
	}
	for _, s := range stored.Tensors {
		if s.Name == "model.positions.weight" && len(s.Shape) == 2 {
			c.Length, c.Width = s.Shape[0], s.Shape[1]
		} else if strings.HasPrefix(s.Name, "model.") && strings.HasSuffix(s.Name, ".qkv.weight") {
			c.Layers++
		}
	}
	flags := func(c transformer.Config) string {
		return fmt.Sprintf("-heads %d -layers %d -width %d -length %d", c.Heads, c.Layers, c.Width, c.Length)
	}
	switch ours := string(t.text.alphabet); {
	case alphabet != ours:
		unshared := strings.Map(func(r rune) rune {
			if strings.ContainsRune(alphabet, r) && strings.ContainsRune(ours, r) {
				return -1
			}
			return r
		}, alphabet+ours)
		return fmt.Errorf("is for another text than %s: only one of them has characters such as %.10q", t.data, unshared)
	case flags(c) != flags(t.model):
		return fmt.Errorf("is for %s; give those flags, or name another -checkpoint", flags(c))
	}
	return nil
}

// noteChanges points out what differs from the earlier run but may be meant, before its checkpoint is replaced.
func (t *trainer) noteChanges(out io.Writer, last report) error {
	rate, err := tensor.Item[float64](t.opt.State()["lr"].Snapshot())
	if err != nil {
		return err
	}
	if float32(rate) != float32(t.rate) {
		_, _ = fmt.Fprintf(out, "note: -lr was %v, and is now %v\n", float32(rate), t.rate)
	}
	const rounding = 0.005 // as between devices
	now, err := t.measure(last.Step)
	if err == nil && max(math.Abs(now.Train-last.Train), math.Abs(now.Validation-last.Validation)) > rounding {
		_, _ = fmt.Fprintf(out, "note: the losses were %.4f and %.4f, and are now %.4f and %.4f, so the text, -batch or -precision has changed\n",
			last.Train, last.Validation, now.Train, now.Validation)
	}
	return err
}
