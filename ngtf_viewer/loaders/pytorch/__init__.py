"""`torch.compile`, from the trace that `TORCH_TRACE` asks for."""
