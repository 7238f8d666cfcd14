package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
)

// printRatios prints, in Markdown, each of Weft's results beside the best peer's on the same device.
func printRatios(out io.Writer, paths []string) error {
	results, err := readResults(paths)
	if err != nil {
		return err
	}
	table := "| workload | Weft, µs | best peer, µs | peer | ratio |\n| --- | ---: | ---: | --- | ---: |\n"
	var ratios []float64
	var missing []string
	for _, ours := range results {
		if ours.Peer != "weft" {
			continue
		}
		name, best := strings.TrimSpace(ours.Workload+" "+ours.Via), bestPeer(results, ours)
		if ours.Micros == 0 || best.Micros == 0 {
			missing = append(missing, name)
			continue
		}
		ratios = append(ratios, best.Micros/ours.Micros)
		table += fmt.Sprintf("| %s | %.1f | %.1f | %s | %.2f |\n", name, ours.Micros, best.Micros, best.Peer, best.Micros/ours.Micros)
	}
	if len(ratios) == 0 {
		return errors.New("-ratio needs files with results of Weft and of a peer, for the same workloads, sizes and device")
	}
	_, err = fmt.Fprintf(out, "%s\nGeometric mean of %d ratios: %.2f. Lowest: %.2f.\n", table, len(ratios), math.Exp(mean(mapped(ratios, math.Log))), slices.Min(ratios))
	if len(missing) > 0 {
		return fmt.Errorf("left out, since one side failed, is absent or has other sizes: %s", strings.Join(missing, ", "))
	}
	return err
}

func bestPeer(results []result, ours result) (best result) {
	for _, r := range results {
		same := r.Workload == ours.Workload && r.Device == ours.Device && (r.Sizes == nil || slices.Equal(r.Sizes, ours.Sizes))
		if same && r.Peer != "weft" && r.Micros > 0 && (best.Micros == 0 || r.Micros < best.Micros) {
			best = r
		}
	}
	return best
}

func readResults(paths []string) (results []result, err error) {
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for decoder := json.NewDecoder(bytes.NewReader(data)); decoder.More(); {
			var r result
			if err := decoder.Decode(&r); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			results = append(results, r)
		}
	}
	return results, nil
}
