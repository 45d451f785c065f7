"""Selection, islands, tables and archives. A search asks for scores and is told them."""
