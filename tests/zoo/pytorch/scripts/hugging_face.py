"""Hugging Face's models, small and with random weights. The argument names one."""

import sys

import eager
import torch
import transformers
import witness

torch.manual_seed(0)
TOKENS, PICTURES, CLASSES = torch.randint(3, 64, (2, 8)), torch.randn(2, 3, 16, 16), torch.tensor([0, 1])
ENCODER = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}


def gpt2_model():
    sizes = {"vocab_size": 64, "n_positions": 32, "n_embd": 16, "n_layer": 2, "n_head": 2}
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=1))


def train(model, **batch):
    witness.watch(model)
    compiled, optimiser = torch.compile(model), torch.optim.AdamW(model.parameters())
    for _ in range(3):
        compiled(**batch).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    eager.record(model, lambda: model(**batch).loss.backward())


def gpt2():
    train(gpt2_model(), input_ids=TOKENS, labels=TOKENS)


def gpt2_generate():
    model = gpt2_model().eval()
    witness.watch(model)
    model.forward = torch.compile(model.forward)
    model.generate(TOKENS, attention_mask=torch.ones_like(TOKENS), min_new_tokens=5, max_new_tokens=5)


def llama():
    config = transformers.LlamaConfig(vocab_size=64, num_key_value_heads=1, **ENCODER)
    train(transformers.LlamaForCausalLM(config), input_ids=TOKENS, labels=TOKENS)


def bert():
    model = transformers.BertForSequenceClassification(transformers.BertConfig(vocab_size=64, **ENCODER))
    train(model, input_ids=TOKENS, attention_mask=TOKENS > 8, labels=CLASSES)


def t5():
    sizes = {"vocab_size": 64, "d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    model = transformers.T5ForConditionalGeneration(transformers.T5Config(**sizes, decoder_start_token_id=0))
    train(model, input_ids=TOKENS, labels=TOKENS.flip(0))


def whisper():
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    sizes = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    tokens = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "decoder_start")}
    config = transformers.WhisperConfig(
        vocab_size=64, num_mel_bins=4, d_model=16, max_source_positions=6, **sizes, **tokens
    )
    model = transformers.WhisperForConditionalGeneration(config)
    train(model, input_features=torch.randn(2, 4, 12), labels=TOKENS)


def swin():
    sizes = {"image_size": 16, "patch_size": 2, "embed_dim": 8, "depths": [2, 1], "num_heads": [2, 2]}
    model = transformers.SwinForImageClassification(transformers.SwinConfig(window_size=4, **sizes))
    train(model, pixel_values=PICTURES, labels=CLASSES)


def convnext():
    config = transformers.ConvNextConfig(num_stages=2, hidden_sizes=[8, 16], depths=[1, 1])
    model = transformers.ConvNextForImageClassification(config)
    train(model, pixel_values=PICTURES, labels=CLASSES)


def resnet():
    config = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], layer_type="basic"
    )
    train(transformers.ResNetForImageClassification(config), pixel_values=PICTURES, labels=CLASSES)


def vit():
    config = transformers.ViTConfig(image_size=16, patch_size=8, **ENCODER)
    train(transformers.ViTForImageClassification(config), pixel_values=PICTURES, labels=CLASSES)


globals()[sys.argv[1]]()
witness.save()
