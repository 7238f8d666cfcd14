package tensorio

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/weft/weft/tensor"
)

const indexSuffix = ".safetensors.index.json"

// decodeIndex returns the file that holds each tensor.
func decodeIndex(in input) (map[string]string, error) {
	if in.size > maxHeaderBytes {
		return nil, errLongHeader(in.size)
	}
	text, err := io.ReadAll(in.from(0))
	if err != nil {
		return nil, err
	}
	var index struct {
		WeightMap map[string]string `json:"weight_map"`
	}
	if err := decodeJSON(bytes.TrimPrefix(text, []byte(byteOrderMark)), &index); err != nil {
		return nil, about("the index of shards is damaged", err)
	}
	if index.WeightMap == nil {
		return nil, errors.New(`it is JSON with no "weight_map", so it is neither a safetensors file nor an index of shards`)
	}
	for name, shard := range index.WeightMap {
		// Links are followed all the same, since model caches are made of them.
		if !filepath.IsLocal(shard) || strings.Contains(shard, `\`) {
			return nil, fmt.Errorf("%s: the shard %q is not within the index's folder", name, shard)
		}
	}
	return index.WeightMap, nil
}

func (c *catalog) addShards(indexPath string, in input) error {
	weightMap, err := decodeIndex(in)
	if err != nil {
		return err
	}
	shards := map[string]map[string]entry{}
	for _, name := range sortedNames(weightMap) {
		path := filepath.Join(filepath.Dir(indexPath), weightMap[name])
		if shards[path] == nil {
			if shards[path], err = c.openShard(path); err != nil {
				return err
			}
		}
		e, found := shards[path][name]
		if !found {
			return fmt.Errorf("the index places %q in %s, which does not hold it", name, weightMap[name])
		}
		c.entries[name] = e
	}
	return nil
}

func (c *catalog) openShard(path string) (map[string]entry, error) {
	file, in, err := open(path)
	if errors.Is(err, fs.ErrNotExist) {
		// Not wrapped, or a caller would take the index itself for absent and start afresh.
		return nil, fmt.Errorf("its shard %s is missing; download or copy it too", path)
	} else if err != nil {
		return nil, err
	}
	c.files = append(c.files, file)
	entries, metadata, err := decodeHeader(in)
	maps.Copy(c.metadata, metadata)
	return entries, about(path, err)
}

// WriteSharded writes tensors to safetensors files of at most shardBytes of data
// each, and an index that ReadSafetensors and Hugging Face's libraries read. A
// larger tensor gets a shard to itself, and each shard has the metadata.
//
// indexPath is NAME.safetensors.index.json, and the shards beside it are
// NAME-00001-of-00003.safetensors and so on. If the index already there uses those
// names, the new ones end in -b.safetensors, so that the old set is whole until the
// new one is. Then the old shards are removed. Only one writer may use an
// indexPath at a time.
func WriteSharded(indexPath string, tensors map[string]*tensor.Tensor, metadata map[string]string, shardBytes int64) error {
	stem, named := strings.CutSuffix(indexPath, indexSuffix)
	switch {
	case !named || filepath.Base(indexPath) == indexSuffix:
		return fmt.Errorf("%s: an index must be named NAME%s", indexPath, indexSuffix)
	case shardBytes <= 0:
		return fmt.Errorf("%s: a shard's size must be positive, not %d", indexPath, shardBytes)
	}
	elements, err := newElementWriter(tensors)
	if err != nil {
		return about(indexPath, err)
	}
	folder, stem := filepath.Dir(stem), filepath.Base(stem)
	shards, total := splitIntoShards(tensors, shardBytes)
	// What the index names at the end, new or old, is kept, and any other shard of its name is not.
	defer removeUnusedShards(indexPath, stem)
	files, weightMap := shardNames(indexPath, stem, len(shards)), map[string]string{}
	for i, shard := range shards {
		if err := writeSafetensors(filepath.Join(folder, files[i]), shard, metadata, elements); err != nil {
			return err
		}
		for name := range shard {
			weightMap[name] = files[i]
		}
	}
	return replaceFile(indexPath, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(map[string]any{"metadata": map[string]int64{"total_size": total}, "weight_map": weightMap})
	})
}

func splitIntoShards(tensors map[string]*tensor.Tensor, limit int64) (shards []map[string]*tensor.Tensor, total int64) {
	var used int64
	for _, name := range sortedNames(tensors) {
		size := arrayOf(tensors[name]).bytes()
		if shards == nil || used+size > limit {
			shards, used = append(shards, map[string]*tensor.Tensor{}), 0
		}
		shards[len(shards)-1][name] = tensors[name]
		used, total = used+size, total+size
	}
	return shards, total
}

func shardsInUse(indexPath string) (map[string]bool, error) {
	weightMap, err := readFile(indexPath, decodeIndex)
	used := map[string]bool{}
	for _, file := range weightMap {
		used[filepath.Clean(file)] = true
	}
	return used, err
}

// alternate marks the second of the two sets of names. It follows the numbers, where no other index's NAME can imitate it.
const alternate = "-b"

func shardNames(indexPath, stem string, count int) []string {
	named := func(suffix string) (files []string) {
		for i := range count {
			files = append(files, fmt.Sprintf("%s-%05d-of-%05d%s.safetensors", stem, i+1, count, suffix))
		}
		return files
	}
	used, _ := shardsInUse(indexPath) // with no readable index, none is
	if slices.ContainsFunc(named(""), func(file string) bool { return used[file] }) {
		return named(alternate)
	}
	return named("")
}

var shardEnding = regexp.MustCompile(`^-\d{5,}-of-\d{5,}(` + alternate + `)?\.safetensors$`)

// removeUnusedShards only frees space, so it reports nothing.
func removeUnusedShards(indexPath, stem string) {
	used, err := shardsInUse(indexPath)
	if err != nil {
		return
	}
	entries, _ := os.ReadDir(filepath.Dir(indexPath))
	for _, e := range entries {
		if ending, ours := strings.CutPrefix(e.Name(), stem); ours && shardEnding.MatchString(ending) && !used[e.Name()] {
			_ = os.Remove(filepath.Join(filepath.Dir(indexPath), e.Name()))
		}
	}
}
