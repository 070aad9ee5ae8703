"""Follows PyTorch's backward passes, training steps and, on request, operators."""
