(cycle (for 30 (dump-distance left left right)) (for 30 stay))
