"""Trains LoRA adapters on a small Qwen, merges them, and generates."""

import torch
from peft import LoraConfig, get_peft_model
from transformers import Qwen2Config, Qwen2ForCausalLM

torch.manual_seed(0)
config = Qwen2Config(
    vocab_size=200,
    hidden_size=64,
    intermediate_size=128,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=2,
)
adapters = LoraConfig(r=4, target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM")
model = get_peft_model(Qwen2ForCausalLM(config), adapters).cuda()
optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], lr=1)
batches = torch.randint(1, 200, (4, 4, 16)).cuda()
for epoch in range(3):
    for tokens in batches:
        loss = model(input_ids=tokens, labels=tokens).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print(f"epoch {epoch}: loss {loss.item():.3f}")
merged = model.merge_and_unload().eval()
print(merged.generate(tokens[:1], max_new_tokens=5, pad_token_id=0).tolist())
