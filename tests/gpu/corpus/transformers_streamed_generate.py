"""Streams text from a small GPT-2, which generates on a thread of its own."""

from threading import Thread

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast, TextIteratorStreamer

words = Tokenizer(models.WordLevel({f"w{index}": index for index in range(200)}, unk_token="w0"))
words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
tokenizer = PreTrainedTokenizerFast(tokenizer_object=words)

torch.manual_seed(0)
config = GPT2Config(vocab_size=200, n_embd=64, n_layer=2, n_head=4, bos_token_id=0, eos_token_id=0)
model = GPT2LMHeadModel(config).cuda().eval()
for prompt in "w1 w2 w3", "w40 w50", "w7":
    tokens = tokenizer(prompt, return_tensors="pt").input_ids.cuda()
    streamer = TextIteratorStreamer(tokenizer, skip_prompt=True, timeout=60)
    options = {"streamer": streamer, "max_new_tokens": 10, "do_sample": True, "pad_token_id": 0}
    thread = Thread(target=model.generate, args=[tokens], kwargs=options)
    thread.start()
    text = "".join(streamer)
    thread.join()
    print(f"{prompt}: {text}")
