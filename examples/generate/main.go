// Generate continues a prompt with a Llama GGUF file, or a Hugging Face folder of a GPT-2 or Llama model.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"time"

	"github.com/weft/weft/internal/transformer"
	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
)

// Input is some tokens and their place in the text. The position is a tensor, so one graph serves them all.
type Input struct {
	Tokens, Position *tensor.Tensor
	Cache            transformer.Cache
}

// A prompt is read chunk tokens at a time and then singly, and the cache grows by whole
// pages, so that prompts of other lengths find their kernels compiled.
const chunk, page = 32, 256

// noToken stands for logits with a NaN or an infinity, from which a sampler would still pick some token.
const noToken = -1

func errNotFinite(d tensor.DType) error {
	if d == tensor.F16 {
		return errors.New("the model's logits are not finite: its values may be too large for f16, so try -dtype bf16 or -dtype float32")
	}
	return errors.New("the model's logits are not finite, so its weights are probably damaged")
}

// generate passes up to n tokens to emit, and ends early if that returns false.
func generate(model *transformer.Model, sampler nn.Sampler, prompt []int, n int, emit func(token int) bool) error {
	step := tensor.Compile(func(tx *tensor.Tx, in Input) *tensor.Tensor {
		logits := model.Next(tx, in.Tokens, in.Position, in.Cache)
		return tensor.Where(logits.Max(-1).IsFinite(), sampler.Sample(tx, logits), tensor.Scalar(noToken))
	})
	defer step.Close()
	length := min(model.Config.Length, (len(prompt)+n+page-1)/page*page)
	cache := model.NewCache(model.Tokens.Weight.DType(), 1, length)

	unread := prompt
	for position := 0; n > 0; {
		count := 1
		if len(unread) >= chunk {
			count = chunk
		}
		next, err := step.Run(Input{tensor.From(unread[:count], 1, count), tensor.Scalar(position), cache})
		if err != nil {
			return err
		}
		if position, unread = position+count, unread[count:]; len(unread) > 0 {
			continue
		}
		token, err := tensor.Item[int](next) // only reading waits for the device
		if token == noToken {
			return errNotFinite(model.Tokens.Weight.DType())
		}
		if err != nil || !emit(token) {
			return err
		}
		unread, n = []int{token}, n-1
	}
	return nil
}

func run(out, log io.Writer, o options) error {
	if err := o.validate(); err != nil {
		return err
	}
	device, err := tensor.DefaultDevice()
	if err != nil {
		return err
	}
	tensor.Seed(o.seed)
	source, err := open(o.model)
	if err != nil {
		return err
	}
	var text codec = numbers{}
	if !o.ids {
		if text, err = source.tokenizer(); err != nil {
			return fmt.Errorf("%w; -ids runs a model without its tokenizer", err)
		}
	}
	prompt, err := source.encode(text, o.prompt)
	if err != nil {
		return err
	}
	model, err := source.load(o.dtype)
	if err != nil {
		return about(o.model, err)
	}

	room := model.Config.Length - len(prompt) + 1 // the last token is never read back in
	timer := stopwatch{start: time.Now()}
	printer := stream{out: out, codec: text, begun: o.prompt != ""}
	printer.write(o.prompt)
	err = generate(model, o.sampler, prompt, min(o.n, room), func(token int) bool {
		if slices.Contains(source.ends, token) || printer.err != nil {
			return false
		}
		timer.tick()
		printer.token(token)
		return printer.err == nil
	})
	printer.write("\n")
	if err = errors.Join(err, printer.err); err != nil {
		return err
	}
	if timer.tokens == room && o.n > room {
		_, _ = fmt.Fprintf(log, "stopped: the model's context of %d tokens is full\n", model.Config.Length)
	}
	_, _ = fmt.Fprintf(log, "%v; %v on %s\n", &timer, model.Tokens.Weight.DType(), device.Describe())
	return nil
}

// stopwatch leaves the first tokens out of the speed, since they wait for the prompt and the compiler.
type stopwatch struct {
	start, warm, last time.Time
	tokens            int
}

const warmTokens = 2

func (s *stopwatch) tick() {
	if s.tokens, s.last = s.tokens+1, time.Now(); s.tokens == warmTokens {
		s.warm = s.last
	}
}

func (s *stopwatch) String() string {
	text := fmt.Sprintf("%d tokens in %.2f s", s.tokens, time.Since(s.start).Seconds())
	if s.tokens > warmTokens {
		text += fmt.Sprintf(", %.1f tokens/s after the first %d", float64(s.tokens-warmTokens)/s.last.Sub(s.warm).Seconds(), warmTokens)
	}
	return text
}

type options struct {
	model, prompt, dtype string
	n                    int
	sampler              nn.Sampler
	seed                 uint64
	ids                  bool
}

func (o options) validate() error {
	_, knownType := floatTypes[o.dtype]
	switch s := o.sampler; {
	case o.model == "":
		return errors.New("-model must name a GGUF file or a Hugging Face folder; -h lists the other flags")
	case o.n < 0 || s.TopK < 0:
		return errors.New("-n and -top-k cannot be negative")
	case !(s.Temperature >= 0 && s.Temperature <= math.MaxFloat32):
		return fmt.Errorf("-temperature must be a finite number from 0 up, not %v", s.Temperature)
	case !(s.TopP >= 0 && s.TopP <= 1):
		return fmt.Errorf("-top-p must be from 0 to 1, not %v", s.TopP)
	case o.dtype != "" && !knownType:
		return fmt.Errorf("-dtype must be float32, bf16 or f16, not %q", o.dtype)
	}
	return nil
}

func main() {
	var o options
	flag.StringVar(&o.model, "model", "", "the `path` of a Llama GGUF file, or of a Hugging Face folder of a GPT-2 or Llama model")
	flag.StringVar(&o.prompt, "prompt", "", "the `text` to continue; with none, the model starts from its start token")
	flag.IntVar(&o.n, "n", 256, "the most tokens to generate")
	flag.Float64Var(&o.sampler.Temperature, "temperature", 0.8, "how freely to choose; 0 always takes the likeliest token")
	flag.IntVar(&o.sampler.TopK, "top-k", 0, "choose among only this many of the likeliest tokens; 0 for all")
	flag.Float64Var(&o.sampler.TopP, "top-p", 0, "choose among only the likeliest tokens that have this much probability; 0 for all")
	flag.Uint64Var(&o.seed, "seed", 0, "seed of the choices")
	flag.StringVar(&o.dtype, "dtype", "", "compute in this `type`: float32, bf16 or f16 (default: that of the model's embeddings)")
	flag.BoolVar(&o.ids, "ids", false, "use no tokenizer: the prompt and the output are tokens' numbers")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "generate: %q is not a flag; put a prompt in quotes after -prompt\n", flag.Arg(0))
		os.Exit(2)
	}
	if err := run(os.Stdout, os.Stderr, o); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}
