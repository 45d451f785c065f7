"""Genomes compiled to flat tables, and the one batched `act` that runs them."""
