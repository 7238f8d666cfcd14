package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/weft/weft/examples/generate/tokenizer"
	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

// openFolder opens what save_pretrained, of Python's transformers, wrote.
func openFolder(path string) (*source, error) {
	// The hub's cache has a folder for each model, and the files of each of its revisions further down.
	if revision, err := os.ReadFile(filepath.Join(path, "refs", "main")); err == nil {
		path = filepath.Join(path, "snapshots", strings.TrimSpace(string(revision)))
	}
	f := folder{os.DirFS(path), path}
	content, err := f.ReadFile("config.json")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no config.json; give -model a Hugging Face model's folder, or a GGUF file itself", path)
	} else if err != nil {
		return nil, about(path, err)
	}
	s, err := configSource(content)
	if err != nil {
		return nil, about(filepath.Join(path, "config.json"), err)
	}
	generation := specialTokens{Start: s.start}
	if content, err = f.ReadFile("generation_config.json"); err == nil {
		err = about("generation_config.json", json.Unmarshal(content, &generation))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, about(path, err)
	}
	if s.ends = append(s.ends, generation.Ends...); generation.Start != nil {
		s.start = generation.Start
	}
	s.weights = f.weights
	s.tokenizer = func() (*tokenizer.Tokenizer, error) {
		t, err := tokenizer.FromFolder(f)
		return t, about(path, err)
	}
	return s, nil
}

// folder tells a file that is absent, which may be fine, from one that did not arrive whole.
type folder struct {
	fs.FS
	path string
}

func (f folder) ReadFile(name string) ([]byte, error) {
	content, err := fs.ReadFile(f.FS, name)
	if bytes.HasPrefix(content, []byte("version https://git-lfs")) {
		return nil, fmt.Errorf("%s is a Git LFS pointer to the real file; fetch that with `git lfs pull`", name)
	}
	return content, f.explain(name, err)
}

// explain gives a broken link an error of its own, so that the file is not taken for absent.
func (f folder) explain(name string, err error) error {
	if target, notLink := fs.ReadLink(f.FS, name); notLink == nil && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is a link to %s, which is missing; copy a model out of a cache with `cp -RL`", name, target)
	}
	return err
}

// Older files also hold masks and frequencies, which follow from the configuration.
var buffers = regexp.MustCompile(`\.(attn\.bias|attn\.masked_bias|rotary_emb\.inv_freq)$`)

// weights drops the prefix that names have unless the model was saved without its head.
func (f folder) weights() (map[string]*tensor.Tensor, error) {
	for _, file := range []string{"model.safetensors", "model.safetensors.index.json"} {
		stored, _, err := tensorio.ReadSafetensors(filepath.Join(f.path, file))
		if err = f.explain(file, err); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		weights := map[string]*tensor.Tensor{}
		for name, weight := range stored {
			if !buffers.MatchString(name) {
				weights[strings.TrimPrefix(strings.TrimPrefix(name, "transformer."), "model.")] = weight
			}
		}
		return weights, err
	}
	const missing = "it has no model.safetensors or model.safetensors.index.json"
	others, _ := fs.Glob(f, "*.safetensors")
	pickles, _ := fs.Glob(f, "pytorch_model*.bin")
	switch {
	case others != nil:
		return nil, fmt.Errorf("%s, though it has %s; shards need their index, and a single file needs that name", missing, others[0])
	case pickles != nil:
		return nil, fmt.Errorf("%s, and %s holds a pickle, which can run code and so is never loaded; convert it in Python with "+
			"transformers.AutoModelForCausalLM.from_pretrained(folder).save_pretrained(folder)", missing, pickles[0])
	}
	return nil, errors.New(missing)
}
