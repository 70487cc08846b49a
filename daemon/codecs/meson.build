sources = files('codec.c', 'jpeg.c', 'sniffer.c')
needs = [modules['containers']]
