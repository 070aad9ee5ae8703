"""An asyncio server in small: one task batches the requests, and an executor runs the model."""

import asyncio

import torch

BATCH = 4
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Embedding(100, 32), torch.nn.Linear(32, 100)).cuda()


@torch.inference_mode()
def predict(tokens):
    return model(torch.tensor(tokens).cuda()).argmax(dim=1).tolist()


async def batch_requests(queue):
    while True:
        tokens, answers = zip(*[await queue.get() for _ in range(BATCH)], strict=True)
        predictions = await asyncio.get_running_loop().run_in_executor(None, predict, tokens)
        for answer, prediction in zip(answers, predictions, strict=True):
            answer.set_result(prediction)


async def request(queue, token):
    with torch.cuda.nvtx.range("request"):
        for _ in range(5):
            answer = asyncio.get_running_loop().create_future()
            await queue.put((token, answer))
            token = await answer
        return torch.tensor(token).cuda().square().item()


async def main():
    queue = asyncio.Queue()
    batcher = asyncio.create_task(batch_requests(queue))
    for first in 0, 20, 40:
        print(await asyncio.gather(*(request(queue, first + i) for i in range(2 * BATCH))))
    batcher.cancel()


asyncio.run(main())
