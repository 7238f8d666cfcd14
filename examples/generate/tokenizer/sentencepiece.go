package tokenizer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
)

// The numbers of the fields that are used of sentencepiece_model.proto.
const (
	piecesField, trainerField, normalizerField                 = 1, 2, 3
	textField, scoreField, kindField                           = 1, 2, 3
	algorithmField, suffixField                                = 3, 24
	replacementsField, prefixField, squeezeField, markingField = 2, 3, 4, 5

	unigram, bpe = 1, 2
)

// parseSentencePiece reads a tokenizer.model.
func parseSentencePiece(content []byte) (*Tokenizer, error) {
	var r protoReader
	model := r.message(content)
	count := len(model[piecesField])
	pieces, scores, kinds := make([]string, count), make([]float32, count), make([]int32, count)
	for i, stored := range model[piecesField] {
		piece := r.message(stored.bytes)
		pieces[i], kinds[i] = string(piece.last(textField, 0).bytes), int32(piece.last(kindField, normalKind).number)
		scores[i] = math.Float32frombits(uint32(piece.last(scoreField, 0).number))
		if kinds[i] == userKind && strings.Contains(pieces[i], spaceMark) {
			return nil, fmt.Errorf("a user-defined piece with a space, %q, is not supported", pieces[i])
		}
	}
	trainer, normalizer := r.message(model.last(trainerField, 0).bytes), r.message(model.last(normalizerField, 0).bytes)
	switch {
	case r.damaged || count == 0 || model[normalizerField] == nil:
		return nil, errors.New("it is truncated, or is not a SentencePiece model")
	case trainer.last(algorithmField, unigram).number != bpe:
		return nil, errors.New("its model_type is not supported, only BPE")
	case len(normalizer.last(replacementsField, 0).bytes) > 0 || normalizer.last(squeezeField, 1).number != 0 ||
		normalizer.last(markingField, 1).number == 0 || trainer.last(suffixField, 0).number != 0:
		return nil, errors.New("normalization, remove_extra_whitespaces and other ways of marking spaces are not supported")
	}
	t := newTokenizer(pieces)
	t.useKinds(kinds)
	spaced := normalizer.last(prefixField, 1).number != 0
	t.prefix = prefixRule{first: spaced, later: spaced, evenIfSpaced: true}
	return t, t.useScores(scores)
}

// message has the values of each field of a protocol buffer, by its number.
type message map[uint64][]field

type field struct {
	number uint64
	bytes  []byte
}

func (m message) last(key, otherwise uint64) field {
	if values := m[key]; values != nil {
		return values[len(values)-1]
	}
	return field{number: otherwise}
}

type protoReader struct{ damaged bool }

func (r *protoReader) message(data []byte) message {
	take := func(count uint64) (taken []byte) {
		r.damaged = r.damaged || count > uint64(len(data))
		if !r.damaged {
			taken, data = data[:count], data[count:]
		}
		return taken
	}
	varint := func() uint64 {
		value, size := binary.Uvarint(data)
		r.damaged = r.damaged || size <= 0
		take(uint64(size))
		return value
	}
	m := message{}
	for len(data) > 0 && !r.damaged {
		var f field
		tag := varint()
		switch wireType := tag & 7; wireType {
		case 0:
			f.number = varint()
		case 1:
			take(8)
		case 2:
			f.bytes = take(varint())
		case 5:
			if word := take(4); word != nil {
				f.number = uint64(binary.LittleEndian.Uint32(word))
			}
		default:
			r.damaged = true
		}
		m[tag>>3] = append(m[tag>>3], f)
	}
	return m
}
