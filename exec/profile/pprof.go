package profile

import (
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/weft/weft/graph"
)

// The numbers of the fields of pprof's profile.proto that are used here.
const (
	profileSampleType, profileSample, profileMapping, profileLocation = 1, 2, 3, 4
	profileFunction, profileString                                    = 5, 6

	id                             = 1 // of a mapping, location or function
	valueType, valueUnit           = 1, 2
	sampleLocation, sampleValue    = 1, 2
	sampleLabel                    = 3
	labelKey, labelText            = 1, 2
	mappingHasFunctions            = 7
	locationMapping, locationLine  = 2, 4
	lineFunction, lineNumber       = 1, 2
	functionName, functionFileName = 2, 4
)

// message is an encoded protocol buffer.
type message []byte

func (m message) number(field, v int) message { return m.wide(field, uint64(v)) }

func (m message) wide(field int, v uint64) message {
	return binary.AppendUvarint(binary.AppendUvarint(m, uint64(field<<3)), v)
}

func (m message) bytes(field int, v []byte) message {
	const lengthDelimited = 2
	return append(binary.AppendUvarint(binary.AppendUvarint(m, uint64(field<<3|lengthDelimited)), uint64(len(v))), v...)
}

type pprofWriter struct {
	profile   message
	texts     map[string]int
	locations map[graph.Frame]int
}

func (w *pprofWriter) add(field int, v []byte) { w.profile = w.profile.bytes(field, v) }

func (w *pprofWriter) text(s string) int {
	if _, known := w.texts[s]; !known {
		w.texts[s] = len(w.texts)
		w.add(profileString, []byte(s))
	}
	return w.texts[s]
}

// location gives each line a function of its own, with the same id. pprof merges those of one name.
func (w *pprofWriter) location(f graph.Frame) int {
	if w.locations[f] == 0 {
		n := len(w.locations) + 1
		w.locations[f] = n
		w.add(profileFunction, message{}.number(id, n).number(functionName, w.text(f.Function)).number(functionFileName, w.text(f.File)))
		w.add(profileLocation, message{}.number(id, n).number(locationMapping, 1).
			bytes(locationLine, message{}.number(lineFunction, n).number(lineNumber, f.Line)))
	}
	return w.locations[f]
}

func (w *pprofWriter) label(key, text string) message {
	return message{}.number(labelKey, w.text(key)).number(labelText, w.text(text))
}

func (w *pprofWriter) sample(launch string, o *graph.Origin, nanoseconds float64) {
	stack, pass := o.Stack, "forward"
	if len(stack) == 0 {
		stack = []graph.Frame{{Function: o.String()}}
	}
	if o.Gradient {
		pass = "gradient"
	}
	var m message
	for _, frame := range stack {
		m = m.number(sampleLocation, w.location(frame))
	}
	w.add(profileSample, m.wide(sampleValue, uint64(math.Round(nanoseconds))).
		bytes(sampleLabel, w.label("launch", launch)).bytes(sampleLabel, w.label("call", o.Call)).bytes(sampleLabel, w.label("pass", pass)))
}

// WritePprof writes the device's time by the user's call stack, for go tool pprof. Samples are tagged
// with the launch, the library call, and the pass, which is forward or gradient.
func (p *Profile) WritePprof(out io.Writer) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := pprofWriter{texts: map[string]int{}, locations: map[graph.Frame]int{}}
	w.text("") // the format wants this first
	w.add(profileSampleType, message{}.number(valueType, w.text("device")).number(valueUnit, w.text("nanoseconds")))
	w.add(profileMapping, message{}.number(id, 1).number(mappingHasFunctions, 1)) // so that pprof asks for no binary
	for _, t := range p.plans {
		planned := t.explain()
		for i, took := range t.totals {
			l := &planned.Launches[i]
			for _, s := range sharesOf(planned, l) {
				w.sample(l.Name, s.origin, s.part*float64(took))
			}
		}
	}
	zipped := gzip.NewWriter(out)
	_, err := zipped.Write(w.profile)
	return errors.Join(err, zipped.Close())
}
