"""Distillation: from a teacher, which may be any policy, to a small program."""
