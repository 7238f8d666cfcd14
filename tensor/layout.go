package tensor

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"sync"
	"unsafe"
)

// layout says where the tensors are in a step's In or Out type. It is worked out
// once, so that a call needs no reflection unless the type has slices.
type layout struct {
	typ   reflect.Type
	parts []part
	err   error // set if the type holds something that cannot be in a signature
}

type part struct {
	kind    partKind
	offset  uintptr
	typ     reflect.Type
	element *layout // of a slice
}

type partKind uint8

const (
	tensorPart partKind = iota
	varPart
	plainPart // a bool or an integer
	stringPart
	slicePart
)

var layouts sync.Map

func layoutOf[T any]() *layout {
	typ := reflect.TypeFor[T]()
	l, ok := layouts.Load(typ)
	if !ok {
		l, _ = layouts.LoadOrStore(typ, newLayout(typ, map[reflect.Type]*layout{}))
	}
	return l.(*layout)
}

func newLayout(typ reflect.Type, building map[reflect.Type]*layout) *layout {
	if l, recursive := building[typ]; recursive {
		return l
	}
	l := &layout{typ: typ}
	building[typ] = l
	l.add(typ, 0, typ.String(), building)
	return l
}

func (l *layout) add(typ reflect.Type, offset uintptr, path string, building map[reflect.Type]*layout) {
	p := part{offset: offset, typ: typ}
	switch kind := typ.Kind(); {
	case typ == reflect.TypeFor[*Tensor]():
		p.kind = tensorPart
	case typ == reflect.TypeFor[*Var]():
		p.kind = varPart
	case reflect.Bool <= kind && kind <= reflect.Uint64:
		p.kind = plainPart
	case kind == reflect.String:
		p.kind = stringPart
	case kind == reflect.Slice:
		p.kind, p.element = slicePart, newLayout(typ.Elem(), building)
		if l.err == nil {
			l.err = p.element.err
		}
	case kind == reflect.Array:
		for i := range typ.Len() {
			l.add(typ.Elem(), offset+uintptr(i)*typ.Elem().Size(), path, building)
		}
		return
	case kind == reflect.Struct && typ != reflect.TypeFor[Tensor]() && typ != reflect.TypeFor[Var]():
		for field := range typ.Fields() {
			l.add(field.Type, offset+field.Offset, path+"."+field.Name, building)
		}
		return
	default:
		if l.err == nil {
			l.err = fmt.Errorf("%s is a %v, but a step's arguments and results hold only *Tensor, *Var, bools, integers, strings, "+
				"and slices and structs of them; pass a number that changes as tensor.Scalar(v), and let the function capture the rest", path, typ)
		}
		return
	}
	l.parts = append(l.parts, p)
}

// contents is what a value of some layout holds, nil pointers aside.
type contents struct {
	tensors   []*Tensor
	vars      []*Var
	signature []byte // everything else
}

func (l *layout) collect(base unsafe.Pointer, c *contents) {
	for _, p := range l.parts {
		at := unsafe.Add(base, p.offset)
		switch p.kind {
		case tensorPart:
			c.tensors, c.signature = appendPresent(c.tensors, c.signature, *(**Tensor)(at))
		case varPart:
			c.vars, c.signature = appendPresent(c.vars, c.signature, (*(**Var)(at)).real())
		case plainPart:
			c.signature = append(c.signature, unsafe.Slice((*byte)(at), p.typ.Size())...)
		case stringPart:
			text := *(*string)(at)
			c.signature = append(binary.AppendUvarint(c.signature, uint64(len(text))), text...)
		case slicePart:
			header := *(*[]struct{})(at)
			c.signature = binary.AppendUvarint(c.signature, uint64(len(header)))
			for i := range header {
				p.element.collect(unsafe.Add(unsafe.Pointer(unsafe.SliceData(header)), uintptr(i)*p.element.typ.Size()), c)
			}
		}
	}
}

func appendPresent[T any](list []*T, signature []byte, item *T) ([]*T, []byte) {
	if item == nil {
		return list, append(signature, 0)
	}
	return append(list, item), append(signature, 1)
}

// replace swaps the tensors and, if swapVar is not nil, the Vars at base, in the
// order of collect. It copies each slice first, since others may hold it.
func (l *layout) replace(base unsafe.Pointer, swap func(*Tensor) *Tensor, swapVar func(*Var) *Var) {
	for _, p := range l.parts {
		at := unsafe.Add(base, p.offset)
		switch p.kind {
		case tensorPart:
			if t := (**Tensor)(at); *t != nil {
				*t = swap(*t)
			}
		case varPart:
			if v := (**Var)(at); *v != nil && swapVar != nil {
				*v = swapVar(*v)
			}
		case slicePart:
			slice := reflect.NewAt(p.typ, at).Elem()
			if slice.Len() == 0 {
				continue
			}
			slice.Set(reflect.AppendSlice(reflect.MakeSlice(p.typ, 0, slice.Len()), slice))
			for i := range slice.Len() {
				p.element.replace(slice.Index(i).Addr().UnsafePointer(), swap, swapVar)
			}
		}
	}
}
