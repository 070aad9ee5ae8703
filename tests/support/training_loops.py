"""Training loops as people write them. A model's kernel is tanh in training, and sin otherwise."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import torch
from opentelemetry import trace
from torch import nn
from torch.cuda.nvtx import range as annotate
from torch.utils.data import DataLoader

from support.torch_device import DEVICE, launching, to_device

span = trace.get_tracer("app").start_as_current_span


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = (nn.Parameter(torch.ones(4, device=DEVICE)) for _ in range(2))

    def forward(self, x):
        x = x * self.a + self.b
        return (x.tanh() if self.training else x.sin()).sum()


def loader(size, delay=0.0):
    def collate(_):
        time.sleep(delay)
        return torch.ones(4, dtype=torch.int64)

    return DataLoader(range(size), collate_fn=collate, generator=torch.Generator())


def batch():
    return to_device(torch.ones(4, dtype=torch.int64))


def sgd(*parameters):
    return torch.optim.SGD(parameters, lr=0.01)


def setup():
    model = Model()
    return model, sgd(*model.parameters())


def train(model, optimizer, batches):
    for x in batches:
        optimizer.zero_grad()
        loss = model(to_device(x))
        loss.backward()
        optimizer.step()
        (loss * 4).item()


def without_loader(size):
    return (torch.ones(4, dtype=torch.int64) for _ in range(size))


def plain():
    train(*setup(), loader(3))


def no_loader():
    model, optimizer = setup()
    for _ in range(3):
        loss = model(batch())
        loss.backward()
        optimizer.step(), optimizer.zero_grad(), loss.item()


def no_module():
    weight = torch.ones(4, device=DEVICE, requires_grad=True)
    optimizer = sgd(weight)
    for _ in range(3):
        (batch() * weight).tanh().sum().backward()
        optimizer.step()


def kernel_before_the_first_batch():
    model, optimizer = setup()
    batches = iter(loader(3))
    model.a.data.cos()
    train(model, optimizer, batches)


def starved():
    train(*setup(), loader(3, delay=0.1))


def accumulation():
    model, optimizer = setup()
    for index, x in enumerate(loader(4)):
        (model(to_device(x)) / 2).backward()
        if index % 2:
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step(), optimizer.zero_grad()


def accumulation_fetched_ahead():
    model, optimizer = setup()
    batches = iter(loader(4))
    for _ in range(2):
        for x in [to_device(next(batches)) for _ in range(2)]:
            model(x).backward()
        optimizer.step()


def two_optimizers():
    model = Model()
    optimizers = sgd(model.a), torch.optim.AdamW([model.b])
    for x in loader(3):
        model(to_device(x)).backward()
        for optimizer in optimizers:
            optimizer.step(), optimizer.zero_grad()


def adversarial():
    players = setup(), setup()
    for x in loader(2):
        for model, optimizer in players:
            model(to_device(x)).backward()
            optimizer.step()


def amp():
    model, optimizer = setup()
    scaler = torch.amp.GradScaler(DEVICE)
    for index, x in enumerate(loader(3)):
        with torch.autocast(DEVICE):
            loss = model(to_device(x)) * (float("inf") if index == 0 else 1)
        scaler.scale(loss).backward()
        scaler.step(optimizer), scaler.update(), optimizer.zero_grad()


def closure():
    model, optimizer = setup()
    for x in loader(3):
        optimizer.step(lambda x=x: model(to_device(x)).backward())


def teacher():
    (model, optimizer), expert = setup(), Model()
    for index, x in enumerate(loader(4)):
        with torch.no_grad():
            target = expert(x := to_device(x))
        (model(x) - target).backward()
        if index % 2:
            optimizer.step()


def update_in_backward():
    model = Model()
    for parameter in model.parameters():
        parameter.register_post_accumulate_grad_hook(lambda _, own=sgd(parameter): own.step())  # noqa: B008
    for x in loader(3):
        model(to_device(x)).backward()


def update_by_hand():
    model, optimizer = setup()
    for x in loader(3):
        model(to_device(x)).backward()
        model.a.data -= model.a.grad
        optimizer.zero_grad()


def evaluate(model, batches, mode=torch.no_grad):
    model.eval()
    for x in batches:
        with mode():
            model(to_device(x)).item()
    model.train()


def evaluation_between_epochs():
    model, optimizer = setup()
    for mode in torch.no_grad, torch.inference_mode, torch.enable_grad:
        train(model, optimizer, loader(1))
        evaluate(model, loader(2), mode)


def evaluation_that_fetches_without_gradients():
    model, optimizer = setup()
    for mode in torch.no_grad, torch.inference_mode:
        train(model, optimizer, loader(1))
        with mode():
            evaluate(model, loader(2))


def evaluation_that_stops_early():
    model, optimizer = setup()
    for count in 1, 2:
        with torch.no_grad():
            evaluate(model, islice(loader(3), count))
        train(model, optimizer, without_loader(1))


def teacher_that_fetches():
    (model, optimizer), expert, batches = setup(), Model(), iter(loader(3))
    for _ in range(3):
        with torch.no_grad():
            x = expert(to_device(next(batches)))
        model(x).backward(), optimizer.step()


def hook_without_gradients():
    @torch.no_grad()
    def prepare(module, _):
        module.a.cos() if module.training else module.a.sin()

    model, optimizer = setup()
    model.register_forward_pre_hook(prepare)
    for mode in torch.no_grad, torch.inference_mode:
        train(model, optimizer, without_loader(2))
        evaluate(model, without_loader(1), mode)


def forward_without_gradients():
    class Frozen(Model):
        forward = torch.no_grad(Model.forward)

    (model, optimizer), frozen = setup(), Frozen()
    for _ in range(3):
        train(model, optimizer, without_loader(1))
        evaluate(frozen, without_loader(1), torch.enable_grad)


def evaluation_with_no_loader():
    model, optimizer = setup()
    for mode in torch.no_grad, torch.inference_mode, torch.enable_grad:
        train(model, optimizer, without_loader(1))
        evaluate(model, without_loader(2), mode)


def evaluation_with_autocast():
    class Mixed(Model):
        def forward(self, x):
            with torch.autocast(DEVICE):  # It turns gradients on to cast a weight.
                return super().forward(self.last(self.first(x).float().relu()))

    model, x = Mixed(), torch.ones(1, 4, device=DEVICE)
    model.first, model.last = (nn.Linear(4, 4, device=DEVICE) for _ in range(2))
    optimizer = sgd(*model.parameters())
    for _ in range(3):
        batch(), model.train()(x).backward(), optimizer.step()
        with torch.no_grad():
            model.eval()(x), model(x)


def evaluation_inside_a_step():
    model, optimizer = setup()
    for index, x in enumerate(loader(4)):
        model(to_device(x)).backward()
        if index % 2:
            optimizer.step()
        else:
            evaluate(model, loader(2) if index else without_loader(2))


def own_spans():
    model, optimizer = setup()
    for x in loader(3):
        with span("step"):
            train(model, optimizer, [x])


def _annotated(batches):
    model, optimizer = setup()
    for _ in range(2):
        with annotate("epoch"):
            for x in batches(2):
                with annotate("iteration"):
                    x = to_device(x)
                    with annotate("model"):
                        loss = model(x)
                    loss = loss.cos()
                    with annotate("gradients"):
                        loss.backward()
                    optimizer.step()


def annotated():
    _annotated(loader)


def annotated_with_no_loader():
    _annotated(without_loader)


def never_trains():
    evaluate(Model(), loader(2))


def _run(loop):
    with launching():
        loop()


def run(names, loops=None):
    """Prints when each ran."""
    times = {}
    for name in names:
        started = time.time_ns()
        with ThreadPoolExecutor(1) as own_thread:
            own_thread.submit(_run, (loops or globals())[name]).result()
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        time.sleep(0.005)
        times[name] = started, time.time_ns()
    print(json.dumps(times))
