// Package tokenizer turns text into the tokens of GPT-2 and Llama models, and back.
//
// It has the two kinds of byte-pair encoding that they use. The byte-level kind
// (GPT-2, Llama 3) cuts text into words and merges their bytes. SentencePiece's
// kind (Llama 2) merges characters, with ▁ for a space, and spells unknown ones as
// bytes. A file that asks for anything else is refused.
package tokenizer
