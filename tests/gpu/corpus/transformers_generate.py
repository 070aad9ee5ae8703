"""Generates from a small Llama greedily, by sampling and by beam search."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

torch.manual_seed(0)
config = LlamaConfig(
    vocab_size=500,
    hidden_size=64,
    intermediate_size=128,
    num_hidden_layers=2,
    num_attention_heads=4,
)
model = LlamaForCausalLM(config).cuda().eval()
prompts = torch.randint(3, 500, (2, 8)).cuda()
for options in {}, {"do_sample": True, "top_k": 20}, {"num_beams": 3}:
    print(model.generate(prompts, max_new_tokens=10, pad_token_id=0, **options).tolist())
