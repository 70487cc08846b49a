executable('stamp_reader', 'stamp_reader.c', dependencies: [librobocached, libdl])
