"""The modules that XLA dumps with --xla_dump_to: their ops, their kernels and their passes."""
