"""Reading tables as people save them. `table.Table` is the way in."""
