(progn2 right move)
