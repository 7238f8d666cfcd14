package nn

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/weft/weft/tensor"
)

// Parameters returns a model's weights, frozen ones included, in the order of its
// fields. Buffers are left out, and a tied weight appears once. If the model
// cannot be read, the result is one Var that carries the error.
func Parameters(model any) []*tensor.Var {
	var parameters []*tensor.Var
	seen := map[*tensor.Var]bool{}
	for _, e := range entries("Parameters", model) {
		if !e.buffer && !seen[e.variable] {
			parameters, seen[e.variable] = append(parameters, e.variable), true
		}
	}
	return parameters
}

// State returns a model's parameters and buffers under the names that PyTorch's
// state_dict gives them. A tied weight appears under each of its names. If the
// model cannot be read, the result is one Var that carries the error.
//
// A field, exported or not, is named in snake case (LMHead is lm_head), an
// element by its index and a map entry by its key, with dots between. An embedded
// field adds nothing to the name, and nil is skipped. A tag changes this:
//
//	`nn:"ln_1"`    use this name
//	`nn:",buffer"` save it, but do not train it
//	`nn:",inline"` add nothing to the name
//	`nn:"-"`       skip it
func State(model any) map[string]*tensor.Var {
	state := map[string]*tensor.Var{}
	for _, e := range entries("State", model) {
		state[e.name] = e.variable
	}
	return state
}

// Freeze makes optimizers leave the parameters of a model, or of a part of one,
// alone. It takes effect on the next step, compiled or not.
func Freeze(model any) { setFrozen(model, true) }

// Unfreeze undoes Freeze.
func Unfreeze(model any) { setFrozen(model, false) }

func setFrozen(model any, frozen bool) {
	for _, p := range Parameters(model) {
		p.SetFrozen(frozen)
	}
}

type entry struct {
	name     string
	variable *tensor.Var
	buffer   bool
}

func entries(op string, model any) []entry {
	w := walker{names: map[string]bool{}, ancestors: map[reference]bool{}, types: map[reflect.Type]bool{}}
	err := errors.New("the model is nil")
	if v := reflect.ValueOf(model); v.IsValid() && (v.Kind() != reflect.Pointer || !v.IsNil()) {
		err = w.visit(v, "", false)
	}
	if err != nil {
		return []entry{{name: "error", variable: badVar(op, err)}}
	}
	return w.found
}

// The limits stop a model that refers to a large or densely linked structure.
const (
	maxVisits = 1 << 20
	maxDepth  = 200
)

type walker struct {
	found     []entry
	names     map[string]bool
	ancestors map[reference]bool
	types     map[reflect.Type]bool
	visits    int
}

type reference struct {
	typ     reflect.Type
	address uintptr
	length  int
}

var varType = reflect.TypeFor[*tensor.Var]()

func (w *walker) visit(v reflect.Value, name string, buffer bool) error {
	if !v.IsValid() || !w.mayHoldVars(v.Type()) {
		return nil
	}
	if w.visits++; w.visits > maxVisits || len(w.ancestors) > maxDepth {
		return fmt.Errorf("the model refers to too many values, such as %.80s; tag the fields that hold no weights with `nn:\"-\"`", name)
	}
	if kind := v.Kind(); kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map {
		self := reference{typ: v.Type(), address: v.Pointer()}
		if kind == reflect.Slice {
			self.length = v.Len()
		}
		if v.IsNil() || w.ancestors[self] {
			return nil
		}
		w.ancestors[self] = true
		defer delete(w.ancestors, self)
	}
	switch v.Kind() {
	case reflect.Struct:
		return w.visitFields(v, name, buffer)
	case reflect.Map:
		return w.visitMap(v, name, buffer)
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			if err := w.visit(v.Index(i), join(name, strconv.Itoa(i)), buffer); err != nil {
				return err
			}
		}
		return nil
	}
	if v.Type() != varType {
		return w.visit(v.Elem(), name, buffer)
	}
	if w.names[name] {
		return fmt.Errorf("two Vars are named %q; rename one with a tag such as `nn:\"other\"`", name)
	}
	// Unlike Interface, UnsafePointer also reads unexported fields.
	w.found, w.names[name] = append(w.found, entry{name, (*tensor.Var)(v.UnsafePointer()), buffer}), true
	return nil
}

// mayHoldVars rules out plain data, however large, and the insides of tensors and devices.
func (w *walker) mayHoldVars(t reflect.Type) bool {
	may, known := w.types[t]
	if known {
		return may
	}
	w.types[t] = true // while a type that refers to itself is worked out
	switch t.Kind() {
	case reflect.Interface:
		may = true
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		may = t == varType || w.mayHoldVars(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			may = may || t.PkgPath() != varType.Elem().PkgPath() && w.mayHoldVars(field.Type)
		}
	}
	w.types[t] = may
	return may
}

func (w *walker) visitFields(v reflect.Value, name string, buffer bool) error {
	for field, value := range v.Fields() {
		tag, option, _ := strings.Cut(field.Tag.Get("nn"), ",")
		part := cmp.Or(tag, snakeCase(field.Name))
		switch {
		case tag == "-":
			continue
		case option != "" && option != "buffer" && option != "inline":
			return fmt.Errorf("the tag of %s has the option %q; use buffer or inline", field.Name, option)
		case option == "inline" || field.Anonymous && tag == "" && field.Type != varType:
			part = ""
		}
		if err := w.visit(value, join(name, part), buffer || option == "buffer"); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) visitMap(v reflect.Value, name string, buffer bool) error {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	for _, key := range keys {
		if err := w.visit(v.MapIndex(key), join(name, fmt.Sprint(key)), buffer); err != nil {
			return err
		}
	}
	return nil
}

func join(prefix, name string) string {
	if prefix == "" || name == "" {
		return prefix + name
	}
	return prefix + "." + name
}

// snakeCase keeps acronyms and digits together: QKVProj is qkv_proj, and FC1 is fc1.
func snakeCase(name string) string {
	var snake []rune
	letters := []rune(name)
	for i, r := range letters {
		if i > 0 && unicode.IsUpper(r) && letters[i-1] != '_' &&
			(unicode.IsLower(letters[i-1]) || i+1 < len(letters) && unicode.IsLower(letters[i+1])) {
			snake = append(snake, '_')
		}
		snake = append(snake, unicode.ToLower(r))
	}
	return string(snake)
}

func badVar(op string, cause error) *tensor.Var { return tensor.NewVar(tensor.Fail(op, cause)) }
