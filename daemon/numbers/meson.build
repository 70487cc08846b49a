sources = files('design.c', 'designs.c', 'line.c', 'relative.c')
needs = [modules['dataset']]
