sources = files('codec.c', 'jpeg.c', 'png.c', 'sniffer.c')
needs = [modules['containers'], libraries['libpng']]
