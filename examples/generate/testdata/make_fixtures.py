"""Writes tiny random models and tokenizers, and what Python makes of them: make_fixtures.py DIR.

It needs transformers 5, torch, sentencepiece and gguf, and no network.
"""

import io
import json
import random
import sys
from pathlib import Path
from typing import Any

import gguf
import safetensors.torch
import sentencepiece
import tokenizers
import torch
import transformers
from tokenizers import normalizers, pre_tokenizers, processors
from transformers.convert_slow_tokenizer import TikTokenConverter, generate_merges

VOCABULARY, CONTEXT = 330, 64
PROMPT = "The weaver's threads don't cross the loom in 2024, and then the other weaver weaves the café's rug."
CORPUS = [
    PROMPT,
    "She'll weave 1234 threads,  then    1234 more...\n\nWE'RE there; THEY'RE not!!\n\n",
    "\t\tthe loom   \n  the other loom \r\n\r\n  (aaaa aaa) 层层 naïve 2024.",
]
FRAGMENTS = [
    *" ".join(CORPUS).split(" "),
    *"   \n\r\t\x0b\x1c\x85\xa0\xad\u2003\u2028\u3000\u200b\u0301'.,!1a٣½▁ſ层😀",
    *["'s", "'S", "'LL", "    ", "\n\n", "12345", "<0x41>"],
]
LITERALS = ["<s>", "</s>", "<|end|>", "<|end|>!", "<|begin|>"]


def texts(fragments: list[str]) -> list[str]:
    choose = random.Random(0)
    return ["", " ", *CORPUS, *("".join(choose.choices(fragments, k=choose.randint(1, 9))) for _ in range(60))]


def byte_level(*splitters: Any, whole_words: bool = False) -> Any:
    """GPT-2's kind or, with whole_words, Llama 3's."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ignore_merges=whole_words))
    last = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=not whole_words)
    # Merges that cross words' borders show a border in the wrong place.
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=VOCABULARY - 3, initial_alphabet=last.alphabet(), max_token_length=4, show_progress=False
    )
    tokenizer.train_from_iterator(CORPUS + texts(FRAGMENTS), trainer)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*splitters, last]) if splitters else last
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|begin|>", "<|end|>"])
    tokenizer.add_tokens([tokenizers.AddedToken("<|end|>!", normalized=not whole_words)])
    if whole_words:
        start = ("<|begin|>", tokenizer.token_to_id("<|begin|>"))
        template = processors.TemplateProcessing(single="<|begin|> $A", special_tokens=[start])
        tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
        # With merges missing, some words can only be found whole.
        described = json.loads(tokenizer.to_str())
        del described["model"]["merges"][::5]
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(described))
    return tokenizer


def sentence_piece() -> Any:
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS), model_writer=model, model_type="bpe", vocab_size=VOCABULARY, byte_fallback=True,
        normalization_rule_name="identity", remove_extra_whitespaces=False, allow_whitespace_only_pieces=True,
        minloglevel=2,
    )
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


def save_model(folder: Path, config: Any, tokenizer: Any, dtype: Any = torch.float32, **options: Any) -> Any:
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, weight in model.named_parameters():  # large enough that every weight and option matters
        torch.nn.init.normal_(weight, 1.0 if "norm" in name or "ln_" in name else 0.0, 0.3)
    model.to(dtype).save_pretrained(folder, **options)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


def save_gguf(path: Path, model: Any, vocabulary: dict[str, Any]) -> None:
    """Follows llama.cpp's converter: rotary pairs become neighbours, and scaling becomes rope_freqs."""
    c, writer = model.config, gguf.GGUFWriter(path, "llama")
    settings = {
        "context_length": CONTEXT, "embedding_length": c.hidden_size, "block_count": c.num_hidden_layers,
        "feed_forward_length": c.intermediate_size, "head_count": c.num_attention_heads, "key_length": c.head_dim,
        "head_count_kv": c.num_key_value_heads, "layer_norm_rms_eps": c.rms_norm_eps,
        "value_length": c.head_dim, "rope_dimension_count": c.head_dim,
        "rope_freq_base": c.rope_parameters["rope_theta"],
        "bos_token_id": c.bos_token_id, "eos_token_id": c.eos_token_id,
    }
    for key, value in (settings | vocabulary).items():
        getattr(writer, "add_" + key)(value)
    if c.rope_parameters["rope_type"] == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(c.rope_parameters["factor"])
    else:
        plain = c.rope_parameters["rope_theta"] ** -(torch.arange(0, c.head_dim, 2) / c.head_dim)
        writer.add_tensor("rope_freqs.weight", (plain / model.model.rotary_emb.inv_freq).numpy())
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, c.num_hidden_layers)
    for name, parameter in model.named_parameters():
        weight = parameter.detach()
        if "q_proj" in name or "k_proj" in name:
            weight = weight.reshape(-1, 2, c.head_dim // 2, c.hidden_size).transpose(1, 2).reshape(weight.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def byte_level_vocabulary(tokenizer: Any) -> dict[str, Any]:
    return {
        "tokenizer_model": "gpt2", "tokenizer_pre": "llama-bpe",
        "token_list": [tokenizer.id_to_token(i) for i in range(VOCABULARY)],
        "token_types": [1] * (VOCABULARY - 3) + [3, 3, 4],
        "token_merges": [" ".join(pair) for pair in json.loads(tokenizer.to_str())["model"]["merges"]],
    }


def make_models(folder: Path, kinds: dict[str, Any], pieces: dict[str, Any]) -> None:
    ends = {"bos_token_id": VOCABULARY - 3, "eos_token_id": VOCABULARY - 2}
    llama = {
        "vocab_size": VOCABULARY, "max_position_embeddings": CONTEXT, "hidden_size": 16, "intermediate_size": 20,
        "num_hidden_layers": 2,
    }
    gpt2_config = transformers.GPT2Config(
        vocab_size=VOCABULARY, n_positions=CONTEXT, n_embd=12, n_layer=2, n_head=3, layer_norm_epsilon=1e-3, **ends
    )
    llama2_config = transformers.LlamaConfig(
        num_attention_heads=2, rope_parameters={"rope_type": "linear", "rope_theta": 10000.0, "factor": 2.0}, **llama
    )
    llama3_config = transformers.LlamaConfig(
        num_attention_heads=4, num_key_value_heads=2, head_dim=8, tie_word_embeddings=True, rms_norm_eps=1e-3,
        rope_parameters={  # one frequency is kept, one blended and two slowed
            "rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
            "original_max_position_embeddings": 48,
        },
        **llama, **ends,
    )
    models = {
        "gpt2": save_model(folder / "gpt2", gpt2_config, kinds["gpt2"]),
        "llama2": save_model(folder / "llama2", llama2_config, kinds["llama2"], max_shard_size="40KB"),
        "llama3": save_model(folder / "llama3", llama3_config, kinds["llama3"], torch.bfloat16),
    }
    save_gguf(folder / "llama2.gguf", models["llama2"], pieces)
    save_gguf(folder / "llama3.gguf", models["llama3"], byte_level_vocabulary(kinds["llama3"]))
    results = {}
    for name, model in models.items():
        prompt = torch.tensor([kinds[name].encode(PROMPT[:50]).ids])
        greedy = model.generate(prompt, do_sample=False, max_new_tokens=12)
        results[name + ".ids"] = torch.randint(VOCABULARY, (1, 12))
        results[name + ".logits"] = model(results[name + ".ids"]).logits.detach()
        results[name + ".prompt"], results[name + ".greedy"] = prompt, greedy[:, prompt.shape[1] :].clone()
    safetensors.torch.save_file(results, folder / "expected.safetensors", {"prompt": PROMPT[:50]})


def main(folder: Path) -> None:
    original = sentence_piece()
    pieces = [original.id_to_piece(i) for i in range(VOCABULARY)]
    scores = [original.get_score(i) for i in range(VOCABULARY)]
    vocabulary = {piece: i for i, piece in enumerate(pieces)}
    merges = generate_merges(vocabulary, dict(zip(pieces, scores)))
    llama3_words = pre_tokenizers.Split(tokenizers.Regex(TikTokenConverter().pattern), "isolated")
    kinds = {
        "gpt2": byte_level(),
        "digits": byte_level(pre_tokenizers.Digits(individual_digits=True)),
        "llama3": byte_level(llama3_words, whole_words=True),
        "llama2": transformers.LlamaTokenizer(vocabulary, merges, add_bos_token=True).backend_tokenizer,
    }
    kinds["prepend"] = older = tokenizers.Tokenizer.from_str(kinds["llama2"].to_str())
    older.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    older.pre_tokenizer = None
    (folder / "pieces").mkdir(exist_ok=True)
    (folder / "pieces" / "tokenizer.model").write_bytes(original.serialized_model_proto())
    for name in ("digits", "prepend"):
        (folder / name).mkdir(exist_ok=True)
        kinds[name].save(str(folder / name / "tokenizer.json"), pretty=False)
    types = [2, 3, 3] + [6] * 256 + [1] * (VOCABULARY - 259)
    stored = {"tokenizer_model": "llama", "token_list": pieces, "token_scores": scores, "token_types": types}
    make_models(folder, kinds, stored)

    kinds["spaced"] = spaced = tokenizers.Tokenizer.from_str(kinds["gpt2"].to_str())
    spaced.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    cases: dict[str, Any] = {}
    for name, tokenizer in kinds.items():
        encoded = [(text, tokenizer.encode(text).ids) for text in texts(FRAGMENTS + 2 * LITERALS)]
        cases[name] = [{"text": text, "tokens": ids, "decoded": tokenizer.decode(ids)} for text, ids in encoded]
    encoded = [(text, original.encode(text, add_bos=True)) for text in texts(FRAGMENTS)]
    cases["llama2.gguf"] = [{"text": text, "tokens": ids, "decoded": original.decode(ids)} for text, ids in encoded]
    (folder / "tokens.json").write_text(json.dumps(cases, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
