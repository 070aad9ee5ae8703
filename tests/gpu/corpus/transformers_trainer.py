"""Fine-tunes a small BERT with the Trainer, which evaluates and saves on the way."""

import torch
import transformers

transformers.set_seed(0)
config = transformers.BertConfig(
    vocab_size=100,
    hidden_size=64,
    intermediate_size=128,
    num_hidden_layers=2,
    num_attention_heads=4,
)
rows = [{"input_ids": row, "labels": row[0] % 2} for row in torch.randint(1, 100, (32, 16))]
arguments = transformers.TrainingArguments(
    "checkpoints",
    max_steps=6,
    per_device_train_batch_size=4,
    gradient_accumulation_steps=2,
    eval_strategy="steps",
    eval_steps=3,
    save_steps=6,
    report_to=[],
    disable_tqdm=True,
)
model = transformers.BertForSequenceClassification(config)
trainer = transformers.Trainer(model, arguments, train_dataset=rows, eval_dataset=rows[:16])
trainer.remove_callback(transformers.PrinterCallback)  # Its lines hold timings.
print(f"before: {trainer.evaluate()['eval_loss']:.3f}")
print(f"training: {trainer.train().training_loss:.3f}")
print(f"after: {trainer.evaluate()['eval_loss']:.3f}")
