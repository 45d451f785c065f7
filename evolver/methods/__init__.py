"""Each named method, as data over the parts in `evolver.search`."""
